// Each operator as the functions that the chain kernel has, in the order in which ATen applies
// them.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/regions/site.h"

namespace regraft::regions {
namespace {

using enum kernels::Function;
using ops::Op;
using Result = std::optional<View>;

Result Compare(Site& f) {
  const View x = f.Operand("self", f.sizes);
  const View y = f.Operand("other", f.sizes);
  // As floats, large integers may be equal where they were not. That cannot show beside small ones.
  const auto is_integer = [](const ir::Value* operand) {
    return operand->type().dtype.starts_with("int");
  };
  const auto is_small = [&](std::string_view name, const View& view) {
    return (!f.call.operand(name) || IsConstant(*f.call.operand(name))) && f.IsSmallConstant(view);
  };
  f.Require(std::ranges::none_of(f.call.node().Operands(), is_integer) || is_small("self", x) ||
            is_small("other", y));
  switch (f.call.op()) {
    case Op::kEqual:
      return f(kEqual, x, y);
    case Op::kNotEqual:
      return f(kNotEqual, x, y);
    case Op::kLess:
      return f(kLess, x, y);
    case Op::kLessOrEqual:
      return f(kLessOrEqual, x, y);
    case Op::kGreater:
      return f(kLess, y, x);
    default:
      return f(kLessOrEqual, y, x);
  }
}

// Of operands that are all truth values.
Result Logic(Site& f) {
  for (const ir::Value* operand : f.call.node().Operands())
    f.Require(operand->type().dtype == "bool");
  const View x = f.Operand("self", f.sizes);
  if (f.call.Is(Op::kNot)) return f(kEqual, x, 0);
  f.Require(f.call.operand("other"));
  return f(f.call.Is(Op::kOr) ? kMax : kMul, x, f.Operand("other", f.sizes));
}

Result Power(Site& f, const View& x) {
  const double exponent = f.Number("exponent");
  if (exponent == 1) return f.builder.AsFloats(x);
  if (exponent == 2) return f(kMul, x, x);
  if (exponent == 3) return f(kMul, f(kMul, x, x), x);
  if (exponent == 0.5) return f(kSqrt, x);
  if (exponent == -0.5) return f(kDiv, 1, f(kSqrt, x));
  if (exponent == -1) return f(kDiv, 1, x);
  return exponent == -2 ? Result(f(kDiv, 1, f(kMul, x, x))) : std::nullopt;
}

Result Arithmetic(Site& f, const View& x) {
  const auto operand = [&](std::string_view name) { return f.Operand(name, f.sizes); };
  const auto times = [&](std::string_view factor, const View& y) {
    return f.Number(factor) == 1 ? y : f(kMul, y, f.Number(factor));
  };
  switch (f.call.op()) {
    case Op::kAdd:
      return f(kAdd, x, times("alpha", operand("other")));
    case Op::kSub:
      return f(kSub, x, times("alpha", operand("other")));
    case Op::kSubFrom:
      return f(kSub, operand("other"), times("alpha", x));
    case Op::kMul:
      return f(kMul, x, operand("other"));
    case Op::kDiv:
      return f(kDiv, x, operand("other"));
    case Op::kAddProduct:
      return f(kAdd, x, f(kMul, times("value", operand("tensor1")), operand("tensor2")));
    case Op::kMaximum:
      return f(kMax, x, operand("other"));
    case Op::kMinimum:
      return f(kMin, x, operand("other"));
    case Op::kClamp:
    case Op::kClampMin:
    case Op::kClampMax: {
      const View raised = f.Has("min") ? f(kMax, x, operand("min")) : x;
      return f.Has("max") ? f(kMin, raised, operand("max")) : raised;
    }
    case Op::kWhere:
      return f(kSelect, operand("condition"), x, operand("other"));
    case Op::kMaskedFill:
      return f(kSelect, operand("mask"), operand("value"), x);
    case Op::kNeg:
      return f(kMul, x, -1);
    case Op::kSquare:
      return f(kMul, x, x);
    case Op::kPow:
      return Power(f, x);
    case Op::kRsqrt:
      return f(kDiv, 1, f(kSqrt, x));
    case Op::kReciprocal:
      return f(kDiv, 1, x);
    default:
      return std::nullopt;
  }
}

Result Activation(Site& f, const View& x) {
  const auto between = [&](const View& y, double low, double high) {
    return f(kMin, f(kMax, y, low), high);
  };
  const auto leaking = [&](const View& slope) {
    return f(kSelect, f(kLess, 0, x), x, f(kMul, x, slope));
  };
  const auto elu = [&](double alpha, double scale, double input_scale) {
    return f(kSelect, f(kLess, 0, x), f(kMul, x, scale),
             f(kMul, f(kExpm1, f(kMul, x, input_scale)), alpha * scale));
  };
  switch (f.call.op()) {
    case Op::kRelu6:
      return between(x, 0, 6);
    case Op::kHardTanh:
      return between(x, f.Number("min_val"), f.Number("max_val"));
    case Op::kHardSigmoid:
      return f(kDiv, between(f(kAdd, x, 3), 0, 6), 6);
    case Op::kHardSwish:
      return f(kDiv, f(kMul, x, between(f(kAdd, x, 3), 0, 6)), 6);
    case Op::kLeakyRelu:
      return leaking(f.builder.Number(f.Number("negative_slope", 0.01)));
    case Op::kPrelu: {  // It has a slope for each channel, which is axis 1.
      View slopes = f.Tensor("weight").Squeeze();
      while (slopes.rank() + 1 < x.rank()) slopes = slopes.Unsqueeze(slopes.rank());
      return slopes.Expand(f.sizes) ? Result(leaking(slopes)) : std::nullopt;
    }
    case Op::kElu:
      return elu(f.Number("alpha"), f.Number("scale"), f.Number("input_scale"));
    case Op::kSelu:
      return elu(1.6732632423543772, 1.0507009873554805, 1);
    case Op::kGelu: {
      if (f.call["approximate"] != ir::Argument("tanh")) return f(kGelu, x);
      const View cubic = f(kMul, x, f(kAdd, f(kMul, f(kMul, x, x), 0.044715), 1));
      // (1 + tanh(y)) / 2 is sigmoid(2y).
      return f(kMul, x, f(kSigmoid, f(kMul, cubic, std::sqrt(8 / std::numbers::pi))));
    }
    case Op::kMish:
      return f(kMul, x, f(kTanh, f(kLog1p, f(kExp, x))));
    case Op::kSoftplus: {
      const View scaled = f(kMul, x, f.Number("beta"));
      return f(kSelect, f(kLess, f.Number("threshold"), scaled), x,
               f(kDiv, f(kLog1p, f(kExp, scaled)), f.Number("beta")));
    }
    default:
      return std::nullopt;
  }
}

Result OfFloats(Site& f) {
  constexpr std::pair<Op, Function> kUnary[] = {
      {Op::kAbs, kAbs},   {Op::kSqrt, kSqrt},       {Op::kExp, kExp},  {Op::kExpm1, kExpm1},
      {Op::kLog, kLog},   {Op::kLog1p, kLog1p},     {Op::kErf, kErf},  {Op::kRelu, kRelu},
      {Op::kTanh, kTanh}, {Op::kSigmoid, kSigmoid}, {Op::kSilu, kSilu}};
  if (f.call.Is(Op::kZerosLike, Op::kOnesLike, Op::kFullLike)) {
    return f.builder.Number(f.Number("fill_value", f.call.Is(Op::kOnesLike))).Expand(f.sizes);
  }
  const View x = f.Operand("self", f.sizes);
  for (const auto& [op, function] : kUnary) {
    if (f.call.Is(op)) return f(function, x);
  }
  const Result result = Arithmetic(f, x);
  return result ? result : Activation(f, x);
}

}  // namespace

Results LowerPointwise(Site& site) {
  Result result;
  if (site.GivesFloats()) {
    result = OfFloats(site);
  } else if (site.call.Is(Op::kEqual, Op::kNotEqual, Op::kLess, Op::kLessOrEqual, Op::kGreater,
                          Op::kGreaterOrEqual)) {
    result = Compare(site);
  } else if (site.call.Is(Op::kAnd, Op::kOr, Op::kNot, Op::kMul)) {
    result = Logic(site);
  }
  return result ? Results{*result} : Results();
}

}  // namespace regraft::regions
