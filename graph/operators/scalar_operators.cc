#include "regraft/graph/operators/scalar_operators.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace regraft {
namespace {

// A Python number. As there, a bool is also an int, and an int also a float.
struct Number {
  std::optional<__int128> whole;  // Wider only for a constant from 2^63 up, which is a string.
  double real = 0;
  Value value;
};

using Numbers = std::array<Number, 3>;

// Gives None where Python would raise, or would need a longer integer.
using Function = Value (*)(const Numbers&);

std::optional<Number> ToNumber(Value value) {
  if (const auto* real = value.As<double>()) return Number{std::nullopt, *real, value};
  if (const auto* truth = value.As<bool>()) return Number{*truth, *truth ? 1.0 : 0.0, value};
  if (uint64_t large = 0;
      value.As<std::string>() && absl::SimpleAtoi(*value.As<std::string>(), &large)) {
    return Number{large, static_cast<double>(large), Value()};
  }
  const auto* whole = value.As<int64_t>();
  if (!whole) return std::nullopt;
  return Number{*whole, static_cast<double>(*whole), value};
}

bool BothWhole(const Numbers& x) { return x[0].whole && x[1].whole; }

Value Narrow(__int128 number) {
  return number == static_cast<int64_t>(number) ? Value(static_cast<int64_t>(number)) : Value();
}

template <typename Op>
Value Arithmetic(const Numbers& x) {
  return BothWhole(x) ? Narrow(Op()(*x[0].whole, *x[1].whole)) : Op()(x[0].real, x[1].real);
}

Value Multiply(const Numbers& x) {
  if (!BothWhole(x)) return x[0].real * x[1].real;
  int64_t product = 0;
  return __builtin_mul_overflow(*x[0].whole, *x[1].whole, &product) ? Value() : product;
}

template <typename Op>
Value Compare(const Numbers& x) {
  return BothWhole(x) ? Op()(*x[0].whole, *x[1].whole) : Op()(x[0].real, x[1].real);
}

template <typename Op>
Value Bitwise(const Numbers& x) {
  if (!BothWhole(x)) return {};
  const __int128 bits = Op()(*x[0].whole, *x[1].whole);
  return x[0].value.As<bool>() && x[1].value.As<bool>() ? Value(bits != 0) : Narrow(bits);
}

// torch.sym_max and sym_min give a float if either operand is one.
template <typename Op>
Value Pick(const Numbers& x) {
  const Number& picked = x[*Compare<Op>(x).template As<bool>() ? 0 : 1];
  return BothWhole(x) ? Narrow(*picked.whole) : Value(picked.real);
}

template <double (*kRound)(double)>
Value Round(const Numbers& x) {
  if (x[0].whole) return Narrow(*x[0].whole);
  return std::abs(x[0].real) < 0x1p63 ? Value(static_cast<int64_t>(kRound(x[0].real))) : Value();
}

Value Negate(const Numbers& x) { return x[0].whole ? Narrow(-*x[0].whole) : -x[0].real; }

// Python's remainder, from C++'s: it has the divisor's sign.
template <typename T>
T Floored(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

Value Modulo(const Numbers& x) {
  if (x[1].real == 0) return {};
  if (BothWhole(x)) return Narrow(Floored(*x[0].whole % *x[1].whole, *x[1].whole));
  return Floored(std::fmod(x[0].real, x[1].real), x[1].real);
}

Value FloorDivide(const Numbers& x) {
  if (x[1].real == 0) return {};
  if (!BothWhole(x)) return std::round((x[0].real - *Modulo(x).As<double>()) / x[1].real);
  const __int128 divisor = *x[1].whole;
  return Narrow((*x[0].whole - Floored(*x[0].whole % divisor, divisor)) / divisor);
}

Value Power(const Numbers& x) {
  if (!BothWhole(x) || *x[1].whole < 0) return std::pow(x[0].real, x[1].real);
  // Past 64 factors, only 0, 1 and -1 have not overflowed, and they repeat.
  const __int128 factors = std::min(*x[1].whole, 64 + *x[1].whole % 2);
  int64_t product = 1;
  for (int64_t i = 0; i < factors; ++i) {
    if (__builtin_mul_overflow(product, *x[0].whole, &product)) return {};
  }
  return product;
}

template <bool kLeft>
Value Shift(const Numbers& x) {
  if (!BothWhole(x) || *x[1].whole < 0) return {};
  const __int128 bits = *x[0].whole;
  const __int128 by = std::min<__int128>(*x[1].whole, 64);
  return Narrow(kLeft ? bits << by : bits >> by);
}

struct ScalarOperator {
  std::string_view name;
  size_t arity;
  Function function;
};

constexpr ScalarOperator kOperators[] = {
    {"_operator.add", 2, Arithmetic<std::plus<>>},
    {"_operator.sub", 2, Arithmetic<std::minus<>>},
    {"_operator.mul", 2, Multiply},
    {"_operator.floordiv", 2, FloorDivide},
    {"_operator.mod", 2, Modulo},
    {"_operator.truediv", 2,
     [](const Numbers& x) { return x[1].real == 0 ? Value() : x[0].real / x[1].real; }},
    {"_operator.pow", 2, Power},
    {"_operator.neg", 1, Negate},
    {"_operator.pos", 1, [](const Numbers& x) { return x[0].value; }},
    {"_operator.abs", 1, [](const Numbers& x) { return x[0].real < 0 ? Negate(x) : x[0].value; }},
    {"_operator.eq", 2, Compare<std::equal_to<>>},
    {"_operator.ne", 2, Compare<std::not_equal_to<>>},
    {"_operator.lt", 2, Compare<std::less<>>},
    {"_operator.le", 2, Compare<std::less_equal<>>},
    {"_operator.gt", 2, Compare<std::greater<>>},
    {"_operator.ge", 2, Compare<std::greater_equal<>>},
    {"_operator.and_", 2, Bitwise<std::bit_and<>>},
    {"_operator.or_", 2, Bitwise<std::bit_or<>>},
    {"_operator.xor", 2, Bitwise<std::bit_xor<>>},
    {"_operator.lshift", 2, Shift<true>},
    {"_operator.rshift", 2, Shift<false>},
    {"math.trunc", 1, Round<std::trunc>},
    {"math.floor", 1, Round<std::floor>},
    {"math.ceil", 1, Round<std::ceil>},
    {"builtins.round", 1, Round<std::nearbyint>},
    {"torch.sym_int", 1, Round<std::trunc>},
    {"torch.sym_float", 1, [](const Numbers& x) -> Value { return x[0].real; }},
    {"torch.sym_not", 1, [](const Numbers& x) -> Value { return x[0].real == 0; }},
    {"torch.sym_ite", 3, [](const Numbers& x) { return x[x[0].real != 0 ? 1 : 2].value; }},
    {"torch.sym_max", 2, Pick<std::greater<>>},
    {"torch.sym_min", 2, Pick<std::less<>>},
    {"torch._sym_sqrt", 1,
     [](const Numbers& x) { return x[0].real < 0 ? Value() : std::sqrt(x[0].real); }},
};

const ScalarOperator* FindOperator(std::string_view name) {
  const auto* found = std::ranges::find(kOperators, name, &ScalarOperator::name);
  return found == std::end(kOperators) ? nullptr : found;
}

}  // namespace

bool IsScalarOperator(std::string_view name) { return FindOperator(name) != nullptr; }

absl::StatusOr<Kernel> BindScalarOperator(const ir::Node& node) {
  const ScalarOperator& op = *FindOperator(node.target());
  if (node.arguments().size() != op.arity || node.outputs().size() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("it takes ", op.arity, " numbers and gives one"));
  }
  return [function = op.function, readers = ArgumentReader::ForNode(node)](
             Operands operands, absl::Span<Value> outputs, const CallContext&) {
    Numbers numbers;
    for (size_t i = 0; i < readers.size(); ++i) {
      std::optional<Number> number = ToNumber(readers[i].Read(operands));
      if (!number) return absl::InvalidArgumentError("an operand is not a number");
      numbers[i] = *std::move(number);
    }
    outputs[0] = function(numbers);
    return outputs[0].is_none() ? absl::InvalidArgumentError("the result is undefined or overflows")
                                : absl::OkStatus();
  };
}

}  // namespace regraft
