// Tensors as plain memory. Nothing here goes through libtorch's dispatcher, each call of which
// costs more than a small request's worth of the loops that use this.

#ifndef REGRAFT_SPARSE_HOST_TENSOR_H_
#define REGRAFT_SPARSE_HOST_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace regraft {

// Whether it is an ordinary strided tensor, on any device.
inline bool IsPlainTensor(const at::Tensor& tensor) {
  return tensor.defined() && tensor.layout() == at::kStrided && !tensor.is_quantized() &&
         !tensor.is_nested();
}

inline bool IsHostTensor(const at::Tensor& tensor) {
  return IsPlainTensor(tensor) && tensor.is_cpu();
}

inline bool IsIndexType(at::ScalarType dtype) { return dtype == at::kLong || dtype == at::kInt; }

// For messages: "float32[2, 3]", "int64[4] on meta" or "no tensor".
std::string DescribeTensor(const at::Tensor& tensor);

// Uninitialised and contiguous. The first throws if there is no room; the second is for sizes that
// a request can make much larger than itself.
at::Tensor NewHostTensor(at::IntArrayRef sizes, at::ScalarType dtype);
absl::StatusOr<at::Tensor> TryNewHostTensor(at::IntArrayRef sizes, at::ScalarType dtype);

// `narrow` of a plain tensor, with no bounds check.
at::Tensor NarrowUnchecked(const at::Tensor& tensor, int64_t dim, int64_t first, int64_t count);

// The elements of a contiguous host tensor whose dtype is T.
template <typename T>
absl::Span<const T> Elements(const at::Tensor& tensor) {
  return {static_cast<const T*>(tensor.const_data_ptr()), static_cast<size_t>(tensor.numel())};
}

template <typename T>
absl::Span<T> MutableElements(at::Tensor& tensor) {
  return {static_cast<T*>(tensor.mutable_data_ptr()), static_cast<size_t>(tensor.numel())};
}

// Calls `visit` with the elements of a contiguous host tensor of int32 or int64.
template <typename Visitor>
decltype(auto) VisitIndices(const at::Tensor& tensor, Visitor&& visit) {
  return tensor.scalar_type() == at::kInt ? visit(Elements<int32_t>(tensor))
                                          : visit(Elements<int64_t>(tensor));
}

// Copies `count` rows of `row_bytes` each. Unlike memcpy, it takes an empty tensor's null pointer.
inline void CopyRows(const void* from, int64_t from_row, void* to, int64_t to_row, int64_t count,
                     int64_t row_bytes) {
  if (count == 0 || row_bytes == 0) return;
  std::memcpy(static_cast<std::byte*>(to) + to_row * row_bytes,
              static_cast<const std::byte*>(from) + from_row * row_bytes, count * row_bytes);
}

// The size of one step along the first dimension of a contiguous tensor.
inline int64_t RowBytes(const at::Tensor& tensor) {
  return tensor.numel() == 0 ? 0 : tensor.numel() / tensor.size(0) * tensor.element_size();
}

}  // namespace regraft

#endif  // REGRAFT_SPARSE_HOST_TENSOR_H_
