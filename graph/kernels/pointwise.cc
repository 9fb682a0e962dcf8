#include "regraft/graph/kernels/pointwise.h"

#include <algorithm>
#include <cmath>

// clang-format off: Highway compiles this file once per target, and needs this order.
#include "regraft/third_party/highway/simd_targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "graph/kernels/pointwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "regraft/graph/kernels/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlockFloats = 512;

struct Shape {
  int64_t padded_columns() const { return (columns + kLanes - 1) / kLanes * kLanes; }

  int64_t rows;
  int64_t columns;
};

// A block that can be read by the vector. With a `step` of 0, a row is one vector, repeated.
struct Source {
  const float* data;
  int64_t row_stride;
  int64_t step;
};

struct Target {
  float* data;
  int64_t row_stride;
};

template <typename Function, typename... Sources>
HWY_NOINLINE void ForVectors(Shape shape, Target out, Function function, Sources... sources) {
  const D d;
  const int64_t whole = shape.columns / kLanes * kLanes;
  const int64_t rest = shape.columns - whole;
  const bool all_step = (sources.step && ...);
  for (int64_t row = 0; row < shape.rows; ++row) {
    int64_t column = 0;
    for (; all_step && column + 4 * kLanes <= whole; column += 4 * kLanes) {
      HWY_UNROLL(4)
      for (int64_t at = 0; at < 4 * kLanes; at += kLanes)
        hn::StoreU(function(hn::LoadU(d, sources.data + column + at)...), d,
                   out.data + column + at);
    }
    for (; column < whole; column += kLanes) {
      hn::StoreU(function(hn::LoadU(d, sources.data + (column & -sources.step))...), d,
                 out.data + column);
    }
    if (rest > 0) {
      hn::StoreN(function(hn::LoadN(d, sources.data + (whole & -sources.step), rest)...), d,
                 out.data + whole, rest);
    }
    out.data += out.row_stride;
    ((sources.data += sources.row_stride), ...);
  }
}

HWY_INLINE V Truth(hn::Mask<D> holds) { return hn::IfThenElseZero(holds, Splat(1)); }

void Apply(Function function, Shape shape, Source a, Source b, Source c, Target out) {
  const auto unary = [&](auto of) HWY_ATTR { ForVectors(shape, out, of, a); };
  const auto binary = [&](auto of) HWY_ATTR { ForVectors(shape, out, of, a, b); };
  switch (function) {
    using enum Function;
    case kAbs:
      return unary([](V x) HWY_ATTR { return hn::Abs(x); });
    case kSqrt:
      return unary([](V x) HWY_ATTR { return hn::Sqrt(x); });
    case kExp:
      return unary([](V x) HWY_ATTR { return Exp(x); });
    case kExpm1:
      return unary([](V x) HWY_ATTR { return Expm1(x); });
    case kLog:
      return unary([](V x) HWY_ATTR { return Log(x); });
    case kLog1p:
      return unary([](V x) HWY_ATTR { return Log1p(x); });
    case kErf:
      return unary([](V x) HWY_ATTR { return Erf(x); });
    case kRelu:
      return unary([](V x) HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(x, Splat(0)), x); });
    case kSigmoid:
      return unary([](V x) HWY_ATTR { return Sigmoid(x); });
    case kTanh:
      return unary([](V x) HWY_ATTR { return Tanh(x); });
    case kSilu:
      return unary([](V x) HWY_ATTR { return Gated(x, x); });
    case kGelu:
      return unary([](V x) HWY_ATTR { return Gelu(x); });
    case kAdd:
      return binary([](V x, V y) HWY_ATTR { return hn::Add(x, y); });
    case kSub:
      return binary([](V x, V y) HWY_ATTR { return hn::Sub(x, y); });
    case kMul:
      return binary([](V x, V y) HWY_ATTR { return hn::Mul(x, y); });
    case kDiv:
      return binary([](V x, V y) HWY_ATTR { return hn::Div(x, y); });
    case kMax:
      return binary([](V x, V y) HWY_ATTR { return Larger(x, y); });
    case kMin:
      return binary([](V x, V y) HWY_ATTR { return Smaller(x, y); });
    case kEqual:
      return binary([](V x, V y) HWY_ATTR { return Truth(hn::Eq(x, y)); });
    case kNotEqual:
      return binary([](V x, V y) HWY_ATTR { return Truth(hn::Not(hn::Eq(x, y))); });
    case kLess:
      return binary([](V x, V y) HWY_ATTR { return Truth(hn::Lt(x, y)); });
    case kLessOrEqual:
      return binary([](V x, V y) HWY_ATTR { return Truth(hn::Le(x, y)); });
    case kSelect:
      return ForVectors(
          shape, out,
          [](V holds, V x, V y) HWY_ATTR { return hn::IfThenElse(hn::Eq(holds, Splat(0)), y, x); },
          a, b, c);
  }
}

// Turns whole squares of 4 by 4 of `in`, whose rows are neighbours. Gives the number of rows done.
HWY_INLINE int64_t TurnSquares(const float* in, int64_t column_stride, Shape shape, Target out) {
  const hn::FixedTag<float, 4> d;
  if (shape.columns < 4) return 0;
  int64_t row = 0;
  for (; row + 4 <= shape.rows; row += 4) {
    for (int64_t next = 0; next < shape.columns; next += 4) {
      const int64_t column = std::min(next, shape.columns - 4);  // The last square may overlap.
      const auto load = [&](int64_t i) HWY_ATTR {
        return hn::LoadU(d, in + row + (column + i) * column_stride);
      };
      const auto store = [&](auto v, int64_t i) HWY_ATTR {
        hn::StoreU(v, d, out.data + (row + i) * out.row_stride + column);
      };
      const auto lower_even = hn::InterleaveLower(d, load(0), load(2));
      const auto lower_odd = hn::InterleaveLower(d, load(1), load(3));
      const auto upper_even = hn::InterleaveUpper(d, load(0), load(2));
      const auto upper_odd = hn::InterleaveUpper(d, load(1), load(3));
      store(hn::InterleaveLower(d, lower_even, lower_odd), 0);
      store(hn::InterleaveUpper(d, lower_even, lower_odd), 1);
      store(hn::InterleaveLower(d, upper_even, upper_odd), 2);
      store(hn::InterleaveUpper(d, upper_even, upper_odd), 3);
    }
  }
  return row;
}

// Gives the block of `input` at (`row`, `column`), by way of `room` unless it can be read as it is.
template <typename Stored, bool kTruncates = false>
HWY_INLINE Source ReadAs(const ChainInput& input, int64_t row, int64_t column, Shape shape,
                         float* room) {
  const auto [all, row_stride, column_stride, element] = input;
  const Stored* data = static_cast<const Stored*>(all) + row * row_stride + column * column_stride;
  const int64_t width = column_stride == 0 ? kLanes : shape.padded_columns();
  int64_t turned = 0;
  if constexpr (std::is_same_v<Stored, float> && !kTruncates) {
    if (column_stride == 1) return {data, row_stride, 1};
    if (row_stride == 1 && column_stride > 1)
      turned = TurnSquares(data, column_stride, shape, {room, width});
  }
  data += turned;
  const auto convert = [](Stored entry) HWY_ATTR {
    if constexpr (kTruncates) return static_cast<float>(Truncate(entry));
    if constexpr (std::is_same_v<Stored, uint8_t>) return entry ? 1.0f : 0.0f;
    return static_cast<float>(entry);
  };
  const int64_t rows = row_stride == 0 ? 1 : shape.rows;
  for (int64_t r = turned; r < rows; ++r, data += row_stride) {
    float* out = room + r * width;
    if (column_stride == 0) {
      hn::Store(Splat(convert(*data)), D(), out);
      continue;
    }
    HWY_UNROLL(4)
    for (int64_t c = 0; c < shape.columns; ++c) out[c] = convert(data[c * column_stride]);
  }
  return {room, row_stride == 0 ? 0 : width, column_stride != 0};
}

HWY_INLINE Source Read(const ChainInput& input, int64_t row, int64_t column, Shape shape,
                       float* room) {
  switch (input.element) {
    case Element::kFloat:
      return ReadAs<float>(input, row, column, shape, room);
    case Element::kBool:
      return ReadAs<uint8_t>(input, row, column, shape, room);
    case Element::kInt32:
      return ReadAs<int32_t>(input, row, column, shape, room);
    case Element::kInt64:
      return ReadAs<int64_t>(input, row, column, shape, room);
    case Element::kTruncatedFloat:
      return ReadAs<float, true>(input, row, column, shape, room);
  }
  HWY_UNREACHABLE;
}

template <Reduction kReduction>
struct Reducer {
  static constexpr float kNeutral = kReduction == Reduction::kSum   ? 0
                                    : kReduction == Reduction::kMax ? -INFINITY
                                                                    : INFINITY;

  static HWY_INLINE V Combine(V a, V b) {
    if constexpr (kReduction == Reduction::kSum) return hn::Add(a, b);
    return kReduction == Reduction::kMax ? Larger(a, b) : Smaller(a, b);
  }

  static HWY_INLINE float OfLanes(V v) {
    if constexpr (kReduction == Reduction::kSum) return hn::ReduceSum(D(), v);
    if (!hn::AllFalse(D(), hn::IsNaN(v))) return NAN;
    return kReduction == Reduction::kMax ? hn::ReduceMax(D(), v) : hn::ReduceMin(D(), v);
  }

  static HWY_INLINE void TakeIn(float value, bool continues, float& out) {
    out = continues ? hn::GetLane(Combine(Splat(out), Splat(value))) : value;
  }

  // The terms are the entries of one source, or the products of two.
  template <typename... Sources>
  static HWY_INLINE V Add(V total, int64_t row, int64_t column, Sources... in) {
    const V entries[] = {hn::LoadU(D(), in.data + row * in.row_stride + (column & -in.step))...};
    if constexpr (sizeof...(in) == 2) return hn::MulAdd(entries[0], entries[1], total);
    return Combine(total, entries[0]);
  }

  template <typename... Sources>
  static HWY_INLINE V AddFew(V total, int64_t row, int64_t column, int64_t count, Sources... in) {
    const auto load = [&](Source from) HWY_ATTR {
      return hn::LoadNOr(Splat(kNeutral), D(),
                         from.data + row * from.row_stride + (column & -from.step), count);
    };
    return Combine(total, (load(in) * ...));
  }

  template <typename... Sources>
  static void AlongColumns(Shape shape, Matrix<float> out, bool continues, Sources... in) {
    for (int64_t row = 0; row < shape.rows; ++row) {
      V total = Splat(kNeutral);
      int64_t column = 0;
      for (; column + kLanes <= shape.columns; column += kLanes)
        total = Add(total, row, column, in...);
      if (column < shape.columns) total = AddFew(total, row, column, shape.columns - column, in...);
      TakeIn(OfLanes(total), continues || (row > 0 && out.row_stride == 0),
             out.data[row * out.row_stride]);
    }
  }

  // Some rows, into one row of `out`.
  template <typename... Sources>
  static void AlongRows(Range rows, int64_t columns, Matrix<float> out, bool continues,
                        Sources... in) {
    const D d;
    constexpr int kTotals = 4;  // They do not wait for one another.
    int64_t column = 0;
    for (; out.column_stride == 1 && column + kTotals * kLanes <= columns;
         column += kTotals * kLanes) {
      float* at = out.data + column;
      V totals[kTotals];
      HWY_UNROLL(4)
      for (int i = 0; i < kTotals; ++i)
        totals[i] = continues ? hn::LoadU(d, at + i * kLanes) : Splat(kNeutral);
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        HWY_UNROLL(4)
        for (int i = 0; i < kTotals; ++i)
          totals[i] = Add(totals[i], row, column + i * kLanes, in...);
      }
      HWY_UNROLL(4)
      for (int i = 0; i < kTotals; ++i) hn::StoreU(totals[i], d, at + i * kLanes);
    }
    for (; column < columns; column += kLanes) {
      const int64_t count = std::min(kLanes, columns - column);
      V total = Splat(kNeutral);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        total = count == kLanes ? Add(total, row, column, in...)
                                : AddFew(total, row, column, count, in...);
      float* at = out.data + column * out.column_stride;
      if (out.column_stride == 1 && count == kLanes) {
        hn::StoreU(continues ? Combine(hn::LoadU(d, at), total) : total, d, at);
        continue;
      }
      if (out.column_stride == 1) {
        hn::StoreN(continues ? Combine(hn::LoadN(d, at, count), total) : total, d, at, count);
        continue;
      }
      HWY_ALIGN float lanes[kLanes];
      hn::Store(total, d, lanes);
      for (int64_t i = 0; i < count; ++i) TakeIn(lanes[i], continues, at[i * out.column_stride]);
    }
  }

  template <typename... Sources>
  static HWY_NOINLINE void Run(Shape shape, Matrix<float> out, bool continues, Sources... in) {
    if (out.column_stride == 0) return AlongColumns(shape, out, continues, in...);
    if (out.row_stride == 0)
      return AlongRows({0, shape.rows}, shape.columns, out, continues, in...);
    for (int64_t row = 0; row < shape.rows; ++row, out.data += out.row_stride)
      AlongRows({row, row + 1}, shape.columns, out, continues, in...);
  }
};

void Write(Reduction reduction, Shape shape, Source in, Matrix<float> out, bool continues) {
  using enum Reduction;
  if (reduction == kSum) return Reducer<kSum>::Run(shape, out, continues, in);
  if (reduction == kMax) return Reducer<kMax>::Run(shape, out, continues, in);
  if (reduction == kMin) return Reducer<kMin>::Run(shape, out, continues, in);
  if (out.column_stride == 1) {
    return ForVectors(shape, {out.data, out.row_stride}, [](V x) HWY_ATTR { return x; }, in);
  }
  for (int64_t row = 0; row < shape.rows; ++row) {
    for (int64_t column = 0; column < shape.columns; ++column) {
      out.data[row * out.row_stride + column * out.column_stride] =
          in.data[row * in.row_stride + column * in.step];
    }
  }
}

}  // namespace

void RunChain(const Chain& chain, int64_t rows, int64_t columns,
              absl::Span<const ChainInput> inputs, Matrix<float> out, bool continues) {
  // Inputs come first, backwards, so that an operand is an index.
  HWY_ALIGN float all_rooms[Chain::kMaxInputs + Chain::kMaxOperations][kBlockFloats];
  Source all_sources[Chain::kMaxInputs + Chain::kMaxOperations];
  auto* rooms = all_rooms + Chain::kMaxInputs;
  Source* sources = all_sources + Chain::kMaxInputs;
  // A sum takes in a last product by itself.
  const bool sums_products = chain.reduction == Reduction::kSum && !chain.operations.empty() &&
                             chain.operations.back().function == Function::kMul;
  const int count = std::ssize(chain.operations) - sums_products;
  const bool writes_directly =
      count > 0 && chain.reduction == Reduction::kNone && out.column_stride == 1;

  const auto is_turned = [](const ChainInput& input) {
    return input.row_stride == 1 && input.column_stride > 1;
  };
  const int64_t max_columns =
      std::ranges::any_of(inputs, is_turned) ? kBlockFloats / 8 : kBlockFloats;

  for (int64_t column = 0; column < columns; column += max_columns) {
    Shape shape{0, std::min(max_columns, columns - column)};
    const int64_t max_rows = kBlockFloats / static_cast<uint32_t>(shape.padded_columns());
    for (int64_t row = 0; row < rows; row += max_rows) {
      shape.rows = std::min(max_rows, rows - row);
      const Matrix<float> to{out.data + row * out.row_stride + column * out.column_stride,
                             out.row_stride, out.column_stride};
      for (int i = 0; i < std::ssize(inputs); ++i) {
        sources[~i] = Read(inputs[i], row, column, shape, rooms[~i]);
      }
      for (int i = 0; i < count; ++i) {
        const auto& [function, operands] = chain.operations[i];
        const Target target = writes_directly && i == count - 1
                                  ? Target{to.data, to.row_stride}
                                  : Target{rooms[i], shape.padded_columns()};
        Apply(function, shape, sources[operands[0]], sources[operands[1]], sources[operands[2]],
              target);
        sources[i] = {target.data, target.row_stride, 1};
      }
      if (writes_directly) continue;
      const bool adds =
          continues || (row > 0 && out.row_stride == 0) || (column > 0 && out.column_stride == 0);
      if (sums_products) {
        const auto& factors = chain.operations.back().operands;
        Reducer<Reduction::kSum>::Run(shape, to, adds, sources[factors[0]], sources[factors[1]]);
      } else {
        Write(chain.reduction, shape, sources[chain.result()], to, adds);
      }
    }
  }
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

HWY_EXPORT(RunChain);

void RunChain(const Chain& chain, int64_t rows, int64_t columns,
              absl::Span<const ChainInput> inputs, Matrix<float> out, bool continues) {
  HWY_DYNAMIC_DISPATCH(RunChain)(chain, rows, columns, inputs, out, continues);
}

}  // namespace regraft::kernels
#endif  // HWY_ONCE
