#ifndef REGRAFT_SWAP_RESIDENT_H_
#define REGRAFT_SWAP_RESIDENT_H_

#include <map>
#include <memory>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "regraft/serialization/model_file/source_checksums.h"

namespace regraft::swap {

// Copies the weights into one block of huge pages. Those that shared memory still do.
//
// Their file is not needed afterwards, so its `checksums` are checked on the way. They become null
// if it is whole, and otherwise ones whose List says what is damaged.
absl::Status MakeResident(std::map<std::string, at::Tensor>& weights,
                          std::shared_ptr<const SourceChecksums>& checksums);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_RESIDENT_H_
