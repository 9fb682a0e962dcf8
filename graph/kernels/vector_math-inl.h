// Functions of float vectors, right to a few units in the last place or to 4e-7, and with the NaNs
// and infinities that PyTorch gives.

// Compiled once per SIMD target, hence the guard that toggles.
#if defined(REGRAFT_GRAPH_KERNELS_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef REGRAFT_GRAPH_KERNELS_VECTOR_MATH_INL_H_
#undef REGRAFT_GRAPH_KERNELS_VECTOR_MATH_INL_H_
#else
#define REGRAFT_GRAPH_KERNELS_VECTOR_MATH_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<float, 16>;
using V = hn::Vec<D>;
inline constexpr int64_t kLanes = hn::MaxLanes(D());

HWY_INLINE V Splat(float number) { return hn::Set(D(), number); }

// The coefficients rise from the constant one.
template <typename... Higher>
HWY_INLINE V Polynomial(V x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return Splat(lowest);
  } else {
    return hn::MulAdd(Polynomial(x, higher...), x, Splat(lowest));
  }
}

// Unlike Highway's, these keep a NaN of either operand.
HWY_INLINE V Larger(V a, V b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
HWY_INLINE V Smaller(V a, V b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

// Highway's stops short of infinity, and is slow on the masked scores that underflow.
HWY_INLINE V Exp(V x) {
  const auto vanishes = hn::Lt(x, Splat(-104));
  x = hn::IfThenZeroElse(vanishes, hn::IfThenElse(hn::Gt(x, Splat(89)), Splat(89), x));
  // Adding this rounds to an integer, and leaves that in the lowest bits.
  const V rounder = Splat(0x1.8p23f);
  const V shifted = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), rounder);
  const V power = hn::Sub(shifted, rounder);
  // ln 2 in two parts, of which the first has few enough bits to multiply exactly.
  const V rest =
      hn::NegMulAdd(power, Splat(1.42860677e-6f), hn::NegMulAdd(power, Splat(0x1.62e4p-1f), x));
  const V series =
      Polynomial(rest, 1, 1, 0.49999994f, 0.16666521f, 0.04166839f, 0.00836871f, 0.00138146f);
#if HWY_TARGET <= HWY_AVX3
  return hn::IfThenZeroElse(vanishes, hn::MulByFloorPow2(series, power));
#else
  // In two halves, since the whole power need not be a float.
  const hn::RebindToSigned<D> integers;
  const auto whole = hn::Sub(hn::BitCast(integers, shifted), hn::BitCast(integers, rounder));
  const auto half = hn::ShiftRight<1>(whole);
  const auto two_to = [&](auto exponent) HWY_ATTR {
    return hn::BitCast(D(), hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(integers, 127))));
  };
  return hn::IfThenZeroElse(vanishes,
                            hn::Mul(hn::Mul(series, two_to(half)), two_to(hn::Sub(whole, half))));
#endif
}

// Highway's logarithms and Expm1 hold only for ordinary numbers.
HWY_INLINE V PatchLogarithm(V logarithm, V of) {
  const V special = hn::IfThenElse(hn::Eq(of, hn::Zero(D())), Splat(-INFINITY), hn::Sqrt(of));
  return hn::IfThenElse(hn::And(hn::Gt(of, hn::Zero(D())), hn::IsFinite(of)), logarithm, special);
}
HWY_INLINE V Log(V x) { return PatchLogarithm(hn::Log(D(), x), x); }
HWY_INLINE V Log1p(V x) { return PatchLogarithm(hn::Log1p(D(), x), hn::Add(x, Splat(1))); }
HWY_INLINE V Expm1(V x) {
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(1)), hn::Expm1(D(), x), hn::Sub(Exp(x), Splat(1)));
}

HWY_INLINE V Tanh(V x) {
  const V size = hn::Abs(x);
  const V far = hn::Sub(Splat(1), hn::Div(Splat(2), hn::Add(Exp(hn::Add(size, size)), Splat(1))));
  // Near zero that cancels, and the Taylor series is short.
  const V near =
      hn::Mul(size, Polynomial(hn::Mul(x, x), 1, -1.0f / 3, 2.0f / 15, -17.0f / 315, 62.0f / 2835));
  return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, Splat(0.3f)), near, far), x);
}

// `x * sigmoid(gate)`, unless only `gate` is NaN. Its exponential is half the work of Exp, since it
// need not be right where adding 1 hides it, or where the quotient is no normal number.
HWY_INLINE V Gated(V x, V gate) {
  gate = hn::Clamp(gate, Splat(-88.7f), Splat(80));
  // Adding this rounds to an integer, and leaves a float's exponent for that in the lowest bits.
  const V rounder = Splat(0x1.8p23f + 127);
  const V shifted = hn::NegMulAdd(gate, Splat(std::numbers::log2e_v<float>), rounder);
  const V power = hn::Sub(shifted, rounder);
  const V rest = HWY_NATIVE_FMA ? hn::MulAdd(power, Splat(std::numbers::ln2_v<float>), gate)
                                : hn::MulAdd(power, Splat(1.42860677e-6f),
                                             hn::MulAdd(power, Splat(0x1.62e4p-1f), gate));
  // In pairs, which do not wait for one another.
  const V square = hn::Mul(rest, rest);
  const V series = hn::MulAdd(hn::MulAdd(Polynomial(rest, 0.041897976f, -0.008290306f), square,
                                         Polynomial(rest, 0.49999149f, -0.16667637f)),
                              square, Polynomial(rest, 1, -0.9999997f));
  const auto two_to_power = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<D>(), shifted));
  return hn::Div(x, hn::MulAdd(series, hn::BitCast(D(), two_to_power), Splat(1)));
}

HWY_INLINE V Sigmoid(V x) { return Gated(hn::IfThenElse(hn::IsNaN(x), x, Splat(1)), x); }

// A rational function, fitted for the least largest error up to where erf rounds to 1.
HWY_INLINE V Erf(V x) {
  const V square = hn::Mul(x, x);
  const V above = Polynomial(square, 1.12837899f, 0.192765161f, 0.0530606285f, 0.00386837567f,
                             0.000287480652f, 2.0347286e-6f);
  const V below = Polynomial(square, 1, 0.504165351f, 0.11508508f, 0.0151723921f, 0.00118812721f,
                             3.80706442e-5f);
  return hn::IfThenElse(hn::Gt(square, Splat(3.92f * 3.92f)), hn::CopySignToAbs(Splat(1), x),
                        hn::Div(hn::Mul(x, above), below));
}

HWY_INLINE V Gelu(V x) {
  const V half = hn::Mul(x, Splat(0.5f));
  return hn::MulAdd(half, Erf(hn::Mul(x, Splat(std::numbers::sqrt2_v<float> / 2))), half);
}

}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // REGRAFT_GRAPH_KERNELS_VECTOR_MATH_INL_H_
