#include "regraft/sparse/host_tensor.h"

#include <cstdint>
#include <string>

#include "ATen/EmptyTensor.h"
#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace regraft {
namespace {

std::string DescribeShape(at::IntArrayRef sizes, at::ScalarType dtype) {
  return absl::StrCat(c10::getDtypeNames(dtype).first, "[", absl::StrJoin(sizes, ", "), "]");
}

}  // namespace

std::string DescribeTensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return "no tensor";
  if (!IsPlainTensor(tensor)) return "a sparse, quantized or nested tensor";
  std::string text = DescribeShape(tensor.sizes(), tensor.scalar_type());
  if (!tensor.is_cpu()) absl::StrAppend(&text, " on ", tensor.device().str());
  return text;
}

at::Tensor NewHostTensor(at::IntArrayRef sizes, at::ScalarType dtype) {
  return at::detail::empty_cpu(sizes, dtype);
}

absl::StatusOr<at::Tensor> TryNewHostTensor(at::IntArrayRef sizes, at::ScalarType dtype) {
  try {
    return NewHostTensor(sizes, dtype);
  } catch (const c10::OutOfMemoryError& error) {
    return absl::ResourceExhaustedError(absl::StrCat("there is no room for ",
                                                     DescribeShape(sizes, dtype), ": ",
                                                     error.what_without_backtrace()));
  } catch (const c10::Error&) {
    return absl::ResourceExhaustedError(
        absl::StrCat("there is no room for a tensor of ", DescribeShape(sizes, dtype)));
  }
}

at::Tensor NarrowUnchecked(const at::Tensor& tensor, int64_t dim, int64_t first, int64_t count) {
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(tensor.storage()), tensor.key_set(), tensor.dtype());
  at::DimVector sizes(tensor.sizes());
  sizes[dim] = count;
  view.unsafeGetTensorImpl()->set_sizes_and_strides(
      at::IntArrayRef(sizes), tensor.strides(),
      tensor.storage_offset() + first * tensor.stride(dim));
  return view;
}

}  // namespace regraft
