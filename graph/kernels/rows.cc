#include "regraft/graph/kernels/rows.h"

#include <algorithm>
#include <cmath>

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/kernels/rows.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "regraft/graph/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

// Each pass over a row waits for the sum of the last. So a pass takes this many rows in turn, and
// the processor overlaps them.
constexpr int64_t kRowsAtOnce = 16;

// The vector from one column of a row.
template <bool kWhole>
struct Lanes {
  HWY_INLINE V Load(const float* row, V padding = Splat(0)) const {
    return kWhole ? hn::LoadU(D(), row + column) : hn::LoadNOr(padding, D(), row + column, count);
  }
  HWY_INLINE void Store(V v, float* row) const {
    kWhole ? hn::StoreU(v, D(), row + column) : hn::StoreN(v, D(), row + column, count);
  }

  int64_t column;
  int64_t count;
};

template <typename Visit>
HWY_INLINE void ForLanes(int64_t columns, Visit visit) {
  int64_t column = 0;
  for (; column + kLanes <= columns; column += kLanes) visit(Lanes<true>{column});
  if (column < columns) visit(Lanes<false>{column, columns - column});
}

void SoftmaxOfFew(int64_t rows, int64_t columns, Matrix<const float> in, bool is_safe,
                  Matrix<float> out) {
  const D d;
  const V lowest = Splat(-INFINITY);
  float largest[kRowsAtOnce];
  float sums[kRowsAtOnce] = {};
  // Short rows overlap as vectors, and a load then waits for the store of the row before.
  constexpr int64_t kShort = 128;
  HWY_ALIGN float apart[kRowsAtOnce * kShort];
  const Matrix<float> room = columns <= kShort ? Matrix<float>{apart, kShort} : out;
  for (int64_t row = 0; row < rows; ++row) {
    V top = lowest;  // It may miss a NaN, which then spoils the sum.
    ForLanes(columns, [&](auto lanes) HWY_ATTR {
      top = hn::Max(top, lanes.Load(in.data + row * in.row_stride, lowest));
    });
    largest[row] = hn::ReduceMax(d, top);
    if (is_safe && largest[row] == -INFINITY) largest[row] = 0;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const V top = Splat(largest[row]);
    V sum = hn::Zero(d);
    ForLanes(columns, [&](auto lanes) HWY_ATTR {
      const V weights = Exp(hn::Sub(lanes.Load(in.data + row * in.row_stride, lowest), top));
      lanes.Store(weights, room.data + row * room.row_stride);
      sum = hn::Add(sum, weights);
    });
    sums[row] = hn::ReduceSum(d, sum);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const V share = Splat(sums[row] == 0 ? 0 : 1 / sums[row]);
    ForLanes(columns, [&](auto lanes) HWY_ATTR {
      lanes.Store(hn::Mul(lanes.Load(room.data + row * room.row_stride), share),
                  out.data + row * out.row_stride);
    });
  }
}

void LayerNormOfFew(int64_t rows, int64_t columns, Matrix<const float> in, float epsilon,
                    const float* scale, const float* shift, Matrix<float> out) {
  const D d;
  const auto count = static_cast<float>(columns);
  float means[kRowsAtOnce];
  float factors[kRowsAtOnce];
  for (int64_t row = 0; row < rows; ++row) {
    V sum = hn::Zero(d);
    ForLanes(columns, [&](auto lanes) HWY_ATTR {
      sum = hn::Add(sum, lanes.Load(in.data + row * in.row_stride));
    });
    means[row] = hn::ReduceSum(d, sum) / count;
  }
  for (int64_t row = 0; row < rows; ++row) {
    const V mean = Splat(means[row]);
    V sum = hn::Zero(d);
    ForLanes(columns, [&](auto lanes) HWY_ATTR {
      const V deviation = hn::Sub(lanes.Load(in.data + row * in.row_stride, mean), mean);
      sum = hn::MulAdd(deviation, deviation, sum);
    });
    factors[row] = 1 / std::sqrt(hn::ReduceSum(d, sum) / count + epsilon);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const V mean = Splat(means[row]);
    const V factor = Splat(factors[row]);
    ForLanes(columns, [&](auto lanes) HWY_ATTR {
      const V normal = hn::Mul(hn::Sub(lanes.Load(in.data + row * in.row_stride), mean), factor);
      lanes.Store(hn::MulAdd(normal, lanes.Load(scale), lanes.Load(shift)),
                  out.data + row * out.row_stride);
    });
  }
}

template <typename Float>
Matrix<Float> From(Matrix<Float> matrix, int64_t row) {
  return {matrix.data + row * matrix.row_stride, matrix.row_stride};
}

}  // namespace

void Softmax(int64_t rows, int64_t columns, Matrix<const float> in, bool is_safe,
             Matrix<float> out) {
  for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
    SoftmaxOfFew(std::min(kRowsAtOnce, rows - row), columns, From(in, row), is_safe,
                 From(out, row));
  }
}

void LayerNorm(int64_t rows, int64_t columns, Matrix<const float> in, float epsilon,
               const float* scale, const float* shift, Matrix<float> out) {
  for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
    LayerNormOfFew(std::min(kRowsAtOnce, rows - row), columns, From(in, row), epsilon, scale, shift,
                   From(out, row));
  }
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

HWY_EXPORT(Softmax);
HWY_EXPORT(LayerNorm);

void Softmax(int64_t rows, int64_t columns, Matrix<const float> in, bool is_safe,
             Matrix<float> out) {
  HWY_DYNAMIC_DISPATCH(Softmax)(rows, columns, in, is_safe, out);
}

void LayerNorm(int64_t rows, int64_t columns, Matrix<const float> in, float epsilon,
               const float* scale, const float* shift, Matrix<float> out) {
  HWY_DYNAMIC_DISPATCH(LayerNorm)(rows, columns, in, epsilon, scale, shift, out);
}

}  // namespace regraft::kernels
#endif  // HWY_ONCE
