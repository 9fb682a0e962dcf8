#include "sparse/operators/arguments.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft::operators {

at::Tensor ReadTensor(const at::Tensor& tensor, std::string_view name, int64_t min_dims) {
  TORCH_CHECK(IsHostTensor(tensor) && tensor.dim() >= min_dims, name, " must be a CPU tensor of ",
              min_dims, " or more dimensions, but got ", DescribeTensor(tensor));
  return tensor.contiguous();
}

std::vector<int64_t> ReadIntegers(const at::Tensor& tensor, std::string_view name, int64_t dims) {
  TORCH_CHECK(IsHostTensor(tensor) && IsIndexType(tensor.scalar_type()) && tensor.dim() == dims,
              name, " must be a ", dims, "-D CPU tensor of int32 or int64, but got ",
              DescribeTensor(tensor));
  return VisitIndices(tensor.contiguous(), [](auto elements) {
    return std::vector<int64_t>(elements.begin(), elements.end());
  });
}

std::vector<int64_t> ReadIndices(const at::Tensor& tensor, std::string_view name, int64_t size) {
  std::vector<int64_t> indices = ReadIntegers(tensor, name);
  for (size_t i = 0; i < indices.size(); ++i) {
    TORCH_CHECK(indices[i] >= 0 && indices[i] < size, name, "[", i, "] is ", indices[i],
                ", outside [0, ", size, ")");
  }
  return indices;
}

std::vector<int64_t> ReadUncheckedOffsets(const at::Tensor& tensor, std::string_view name) {
  std::vector<int64_t> offsets = ReadIntegers(tensor, name);
  TORCH_CHECK(!offsets.empty(), name, " must not be empty");
  return offsets;
}

std::vector<int64_t> ReadOffsets(const at::Tensor& tensor, std::string_view name, int64_t limit) {
  std::vector<int64_t> offsets = ReadUncheckedOffsets(tensor, name);
  int64_t previous = 0;
  for (size_t i = 0; i < offsets.size(); ++i) {
    TORCH_CHECK(offsets[i] >= previous && offsets[i] <= limit, name, "[", i, "] is ", offsets[i],
                ", outside [", previous, ", ", limit,
                "]; offsets never fall or pass the data's end");
    previous = offsets[i];
  }
  return offsets;
}

std::vector<int64_t> RunningSums(absl::Span<const int64_t> terms) {
  std::vector<int64_t> sums(terms.size() + 1);
  for (size_t i = 0; i < terms.size(); ++i) sums[i + 1] = CheckedAdd(sums[i], terms[i]);
  return sums;
}

std::vector<int64_t> OffsetsOf(absl::Span<const int64_t> lengths, std::string_view name) {
  for (size_t i = 0; i < lengths.size(); ++i) {
    TORCH_CHECK(lengths[i] >= 0, name, "[", i, "] is negative: ", lengths[i]);
  }
  return RunningSums(lengths);
}

Run CutBag(absl::Span<const int64_t> offsets, int64_t bag, int64_t max_length, int64_t num_rows) {
  const int64_t first = offsets[bag];
  const int64_t end = offsets[bag + 1];
  if (end <= first || max_length <= 0) return {};
  TORCH_CHECK(first >= 0, "bag ", bag, " starts at the negative offset ", first);
  const int64_t count = std::min(end - first, max_length);
  TORCH_CHECK(first + count <= num_rows, "bag ", bag, " needs rows [", first, ", ", first + count,
              "), but there are only ", num_rows, "; the offsets or lengths must fit the values");
  return {.first = first, .count = count};
}

at::Tensor WriteIntegers(absl::Span<const int64_t> integers, at::IntArrayRef sizes,
                         at::ScalarType dtype) {
  at::Tensor tensor = NewHostTensor(sizes, dtype);
  TORCH_INTERNAL_ASSERT(IsIndexType(dtype) && tensor.numel() == std::ssize(integers));
  if (dtype == at::kLong) {
    std::ranges::copy(integers, MutableElements<int64_t>(tensor).begin());
    return tensor;
  }
  std::ranges::transform(integers, MutableElements<int32_t>(tensor).begin(), [](int64_t integer) {
    TORCH_CHECK(std::in_range<int32_t>(integer), "the result ", integer, " overflows int32");
    return static_cast<int32_t>(integer);
  });
  return tensor;
}

void CheckRoomForIntegers(int64_t rows, int64_t columns) {
  NewHostTensor({rows, columns}, at::kLong);
}

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  TORCH_CHECK(!__builtin_add_overflow(a, b, &sum), a, " + ", b, " overflows int64");
  return sum;
}

int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  TORCH_CHECK(!__builtin_mul_overflow(a, b, &product), a, " * ", b, " overflows int64");
  return product;
}

}  // namespace regraft::operators
