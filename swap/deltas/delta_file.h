#ifndef REGRAFT_SWAP_DELTAS_DELTA_FILE_H_
#define REGRAFT_SWAP_DELTAS_DELTA_FILE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft::swap {

// A delta as docs/deltas.md defines it, not yet held to any model.
struct DeltaFile {
  std::optional<std::string> base;
  std::optional<int64_t> sequence;
  uint32_t checksum = 0;                      // Of its tensors, whether or not it states one.
  std::map<std::string, at::Tensor> tensors;  // Views of the file's bytes.
};

// Checks the checksum, if it has one.
absl::StatusOr<DeltaFile> ReadDelta(const SharedBytes& file);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_DELTA_FILE_H_
