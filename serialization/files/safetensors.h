#ifndef REGRAFT_SERIALIZATION_FILES_SAFETENSORS_H_
#define REGRAFT_SERIALIZATION_FILES_SAFETENSORS_H_

#include <map>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft {

struct Safetensors {
  std::map<std::string, at::Tensor> tensors;    // Read-only views of the file's bytes.
  std::map<std::string, std::string> metadata;  // What is not a string comes as its JSON.
};

// A tensor of a dtype that no model can have, such as F4, comes as its bytes, of the dtype kBits8.
// So it does no harm unless it is to stand for a weight, and then it is refused.
absl::StatusOr<Safetensors> ReadSafetensors(const SharedBytes& file);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_FILES_SAFETENSORS_H_
