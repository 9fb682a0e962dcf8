#ifndef REGRAFT_SERIALIZATION_FILES_TENSOR_VIEW_H_
#define REGRAFT_SERIALIZATION_FILES_TENSOR_VIEW_H_

#include <cstdint>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft {

// Where a tensor's elements are in its storage. Counts are of elements.
struct TensorLayout {
  at::ScalarType dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // Empty for a contiguous tensor.
  int64_t offset = 0;
};

// A read-only tensor whose storage is all of `storage`, which it keeps alive. The layout is checked
// against the storage's size. Bytes that are not aligned for the dtype are copied.
absl::StatusOr<at::Tensor> ViewAsTensor(const SharedBytes& storage, const TensorLayout& layout);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_FILES_TENSOR_VIEW_H_
