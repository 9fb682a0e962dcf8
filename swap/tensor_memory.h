#ifndef REGRAFT_SWAP_TENSOR_MEMORY_H_
#define REGRAFT_SWAP_TENSOR_MEMORY_H_

#include <functional>
#include <string_view>

#include "ATen/EmptyTensor.h"
#include "ATen/core/Tensor.h"

// Where a tensor's elements lie in the host's memory.
namespace regraft::swap {

// The bytes from the first element to the end of the last, with any gaps. Empty if the tensor is
// undefined, has no elements or is not on the CPU.
inline std::string_view MemoryOf(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cpu() || !tensor.has_storage() || tensor.numel() == 0) {
    return {};
  }
  return {static_cast<const char*>(tensor.const_data_ptr()),
          at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize())};
}

inline bool HasHostData(const at::Tensor& tensor) { return !MemoryOf(tensor).empty(); }

// Whether two tensors of one shape have data, and the same. Bit for bit, so that a NaN equals
// itself.
inline bool AreSame(const at::Tensor& a, const at::Tensor& b) {
  return a.dtype() == b.dtype() && HasHostData(a) &&
         MemoryOf(a.contiguous()) == MemoryOf(b.contiguous());
}

// Whether the MemoryOf the two has a byte in common. Tensors that interleave overlap too.
inline bool Overlap(const at::Tensor& a, const at::Tensor& b) {
  const std::string_view first = MemoryOf(a);
  const std::string_view second = MemoryOf(b);
  return std::less<>()(first.data(), second.data() + second.size()) &&
         std::less<>()(second.data(), first.data() + first.size());
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_TENSOR_MEMORY_H_
