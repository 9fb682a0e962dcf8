#include "regraft/serialization/files/tensor_view.h"

#include <algorithm>
#include <optional>

#include "ATen/ops/empty.h"
#include "ATen/ops/from_blob.h"
#include "absl/status/status_macros.h"

namespace regraft {
namespace {

std::optional<std::vector<int64_t>> StridesOf(const TensorLayout& layout) {
  if (!layout.strides.empty()) return layout.strides;
  std::vector<int64_t> strides(layout.sizes.size(), 1);
  for (size_t i = strides.size(); i-- > 1;) {
    if (__builtin_mul_overflow(strides[i], layout.sizes[i], &strides[i - 1])) return std::nullopt;
  }
  return strides;
}

// The bytes from the first element to the end of the last.
std::optional<int64_t> Extent(const TensorLayout& layout, const std::vector<int64_t>& strides) {
  if (strides.size() != layout.sizes.size()) return std::nullopt;
  int64_t extent = 1;
  int64_t count = 1;
  for (size_t i = 0; i < strides.size(); ++i) {
    int64_t reach = 0;
    if (layout.sizes[i] < 0 || strides[i] < 0 ||
        __builtin_mul_overflow(count, layout.sizes[i], &count) ||
        __builtin_mul_overflow(layout.sizes[i] - 1, strides[i], &reach) ||
        __builtin_add_overflow(extent, reach, &extent)) {
      return std::nullopt;
    }
  }
  if (count == 0) return 0;
  if (__builtin_mul_overflow(extent, at::elementSize(layout.dtype), &extent)) return std::nullopt;
  return extent;
}

SharedBytes AlignedFor(at::ScalarType dtype, const SharedBytes& storage) {
  const std::string_view bytes = storage.bytes;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % at::elementSize(dtype) == 0) return storage;
  const auto copy = std::make_shared<at::Tensor>(at::empty({std::ssize(bytes)}, at::kByte));
  std::ranges::copy(bytes, static_cast<char*>(copy->data_ptr()));
  return {copy, {static_cast<const char*>(copy->data_ptr()), bytes.size()}};
}

}  // namespace

absl::StatusOr<at::Tensor> ViewAsTensor(const SharedBytes& storage, const TensorLayout& layout) {
  const size_t element_size = at::elementSize(layout.dtype);
  const std::optional<std::vector<int64_t>> strides = StridesOf(layout);
  const std::optional<int64_t> extent = strides ? Extent(layout, *strides) : std::nullopt;
  uint64_t start = 0;
  if (!extent || __builtin_mul_overflow(layout.offset, element_size, &start)) {
    return absl::DataLossError("the file is damaged: a tensor has impossible sizes or strides");
  }
  if (*extent == 0) return at::empty(layout.sizes, layout.dtype);

  ABSL_RETURN_IF_ERROR(storage.Slice(start, *extent).status());
  const SharedBytes all = AlignedFor(layout.dtype, storage);
  return at::from_blob(
             const_cast<char*>(all.bytes.data()),
             {static_cast<int64_t>(all.bytes.size() / element_size)}, [owner = all.owner](void*) {},
             layout.dtype)
      .as_strided_(layout.sizes, *strides, layout.offset);
}

}  // namespace regraft
