// Operators that sum and number the segments of a vector.

#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "ATen/Dispatch.h"
#include "ATen/core/Tensor.h"
#include "ATen/ops/sum.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "sparse/operators/arguments.h"
#include "torch/library.h"

namespace regraft::operators {
namespace {

// 0 and then every running sum, along the last dimension. Each is rounded to the dtype.
at::Tensor RunningFloatSums(const at::Tensor& t_in) {
  const at::Tensor terms = ReadTensor(t_in, "t_in");
  at::DimVector sizes(terms.sizes());
  const int64_t columns = sizes.back();
  sizes.back() = CheckedAdd(columns, 1);
  at::Tensor sums = NewHostTensor(sizes, terms.scalar_type());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, terms.scalar_type(), "cumsum", [&] {
    const scalar_t* term = terms.const_data_ptr<scalar_t>();
    const absl::Span<scalar_t> out = MutableElements<scalar_t>(sums);
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      out[i] = i % (columns + 1) == 0 ? scalar_t{0} : out[i - 1] + *term++;
    }
  });
  return sums;
}

// Offsets from lengths, for a vector or for each row of a matrix.
at::Tensor CompleteCumsum(const at::Tensor& t_in) {
  if (t_in.is_floating_point() && t_in.dim() <= 2) return RunningFloatSums(t_in);
  if (t_in.dim() != 2) {
    return WriteIntegers(RunningSums(ReadIntegers(t_in, "t_in")), {t_in.numel() + 1},
                         t_in.scalar_type());
  }
  const std::vector<int64_t> terms = ReadIntegers(t_in, "t_in", 2);
  const int64_t columns = t_in.size(1);
  CheckRoomForIntegers(t_in.size(0), columns + 1);
  std::vector<int64_t> sums;
  sums.reserve(terms.size() + t_in.size(0));
  for (int64_t row = 0; row < t_in.size(0); ++row) {
    const auto row_sums = RunningSums(absl::MakeSpan(terms).subspan(row * columns, columns));
    sums.insert(sums.end(), row_sums.begin(), row_sums.end());
  }
  return WriteIntegers(sums, {t_in.size(0), columns + 1}, t_in.scalar_type());
}

// Unlike the complete sum, these two run on from one row into the next.
template <bool kInclusive>
at::Tensor Cumsum(const at::Tensor& t_in) {
  if (t_in.is_floating_point()) {
    const at::Tensor all = RunningFloatSums(t_in.flatten());
    return all.narrow(0, kInclusive ? 1 : 0, t_in.numel()).clone().view(t_in.sizes());
  }
  const std::vector<int64_t> sums = RunningSums(ReadIntegers(t_in, "t_in", t_in.dim()));
  return WriteIntegers(absl::MakeSpan(sums).subspan(kInclusive ? 1 : 0, t_in.numel()), t_in.sizes(),
                       t_in.scalar_type());
}

// Each value's position in its bag. Any past the last bag are zero.
at::Tensor Positions(absl::Span<const int64_t> offsets, int64_t size, at::ScalarType dtype) {
  CheckRoomForIntegers(size);
  std::vector<int64_t> positions(size);
  for (size_t i = 1; i < offsets.size(); ++i) {
    std::iota(positions.begin() + offsets[i - 1], positions.begin() + offsets[i], int64_t{0});
  }
  return WriteIntegers(positions, {size}, dtype);
}

// The last bag runs to `range_size`.
at::Tensor OffsetsRange(const at::Tensor& offsets, int64_t range_size) {
  TORCH_CHECK(range_size >= 0, "range_size is negative: ", range_size);
  if (range_size == 0) return NewHostTensor({0}, offsets.scalar_type());
  std::vector<int64_t> bounds = ReadOffsets(offsets, "offsets", range_size);
  TORCH_CHECK(bounds.front() == 0, "offsets must start at 0, but start at ", bounds.front());
  bounds.push_back(range_size);
  return Positions(bounds, range_size, offsets.scalar_type());
}

// The result is a vector whatever `shape` is. FBGEMM leaves any room to spare uninitialised.
at::Tensor LengthsRange(const at::Tensor& t_in, at::OptionalIntArrayRef shape) {
  const std::vector<int64_t> offsets = OffsetsOf(ReadIntegers(t_in, "t_in"), "t_in");
  const int64_t size =
      shape ? std::accumulate(shape->begin(), shape->end(), int64_t{1}, CheckedMultiply)
            : offsets.back();
  TORCH_CHECK(size >= offsets.back(), "the lengths add up to ", offsets.back(),
              ", but the shape holds only ", size);
  return Positions(offsets, size, t_in.scalar_type());
}

// Sum i covers the flat `values` from `csr_seg[i] * batch_size` to `csr_seg[i + 1] * batch_size`.
at::Tensor SegmentSumCsr(int64_t batch_size, const at::Tensor& csr_seg, const at::Tensor& values) {
  const at::Tensor terms = ReadTensor(values, "values").flatten();
  TORCH_CHECK(batch_size >= 0, "batch_size is negative: ", batch_size);
  const std::vector<int64_t> bounds = ReadOffsets(
      csr_seg, "csr_seg",
      batch_size == 0 ? std::numeric_limits<int64_t>::max() : terms.numel() / batch_size);
  const int64_t num_sums = std::ssize(bounds) - 1;
  if (!IsIndexType(terms.scalar_type())) {
    at::Tensor sums = NewHostTensor({num_sums}, terms.scalar_type());
    for (int64_t i = 0; i < num_sums; ++i) {
      sums[i] = at::sum(terms.slice(0, bounds[i] * batch_size, bounds[i + 1] * batch_size));
    }
    return sums;
  }
  const std::vector<int64_t> integers = ReadIntegers(terms, "values");
  std::vector<int64_t> sums(num_sums);
  for (int64_t i = 0; i < num_sums; ++i) {
    sums[i] =
        std::accumulate(integers.begin() + bounds[i] * batch_size,
                        integers.begin() + bounds[i + 1] * batch_size, int64_t{0}, CheckedAdd);
  }
  return WriteIntegers(sums, {num_sums}, terms.scalar_type());
}

TORCH_LIBRARY_FRAGMENT(regraft_fbgemm, m) {
  m.def("asynchronous_complete_cumsum(Tensor t_in) -> Tensor");
  m.def("asynchronous_exclusive_cumsum(Tensor t_in) -> Tensor");
  m.def("asynchronous_inclusive_cumsum(Tensor t_in) -> Tensor");
  m.def("offsets_range(Tensor offsets, int range_size) -> Tensor");
  m.def("lengths_range(Tensor t_in, int[]? shape=None) -> Tensor");
  m.def("segment_sum_csr(int batch_size, Tensor csr_seg, Tensor values) -> Tensor");
}

TORCH_LIBRARY_IMPL(regraft_fbgemm, CompositeExplicitAutograd, m) {
  m.impl("asynchronous_complete_cumsum", &CompleteCumsum);
  m.impl("asynchronous_exclusive_cumsum", &Cumsum</*kInclusive=*/false>);
  m.impl("asynchronous_inclusive_cumsum", &Cumsum</*kInclusive=*/true>);
  m.impl("offsets_range", &OffsetsRange);
  m.impl("lengths_range", &LengthsRange);
  m.impl("segment_sum_csr", &SegmentSumCsr);
}

}  // namespace
}  // namespace regraft::operators
