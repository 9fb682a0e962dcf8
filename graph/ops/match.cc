#include "regraft/graph/ops/match.h"

#include <algorithm>

#include "regraft/graph/ops/call.h"

namespace regraft::ops {
namespace {

using Captures = Pattern::Captures;

Pattern Constant(std::function<bool(const ir::Argument&)> holds) {
  return Pattern([holds = std::move(holds)](const ir::Argument& argument, Captures&) {
    return holds(argument);
  });
}

Pattern ResultOf(Op op, bool in_place, Arguments arguments) {
  return Pattern([=, arguments = std::move(arguments)](const ir::Argument& result,
                                                       Captures& captures) {
    if (!result.value()) return false;
    const Call call(result.value()->producer());
    const auto fits = [&](const auto& named) {
      return named.second.Try(call[named.first], captures);
    };
    return (in_place ? call.IsInPlace(op) : call.Is(op)) && std::ranges::all_of(arguments, fits);
  });
}

}  // namespace

bool Pattern::Matches(const ir::Argument& argument) const {
  Captures captures;
  if (!Try(argument, captures)) return false;
  for (const auto& [variable, value] : captures) *variable = value;
  return true;
}

bool Pattern::Matches(const ir::Value* value) const {
  return value && Matches(ir::Argument(value->producer().output(value->index())));
}

bool Pattern::Matches(const ir::Node& node) const {
  return node.outputs().size() == 1 && Matches(node.output());
}

bool Pattern::Try(const ir::Argument& argument, Captures& captures) const {
  const size_t before = captures.size();
  if (test_(argument, captures)) return true;
  captures.resize(before);
  return false;
}

Pattern Pattern::As(ir::Value*& variable) const {
  return Pattern([inner = *this, &variable](const ir::Argument& argument, Captures& captures) {
    if (!argument.value() || !inner.Try(argument, captures)) return false;
    const auto earlier = std::ranges::find(captures, &variable, &Captures::value_type::first);
    if (earlier != captures.end()) return earlier->second == argument.value();
    captures.emplace_back(&variable, argument.value());
    return true;
  });
}

Pattern Pattern::Where(std::function<bool(const ir::Value&)> holds) const {
  return Pattern(
      [inner = *this, holds = std::move(holds)](const ir::Argument& argument, Captures& captures) {
        return argument.value() && inner.Try(argument, captures) && holds(*argument.value());
      });
}

Pattern Pattern::UsedOnce() const {
  return Where([](const ir::Value& value) {
    return value.users().size() == 1 && value.producer().outputs().size() == 1;
  });
}

Pattern Anything() {
  return Constant([](const ir::Argument&) { return true; });
}

Pattern Equal(ir::Argument constant) {
  return Constant(
      [constant = std::move(constant)](const ir::Argument& given) { return given == constant; });
}

Pattern Number(int number) {
  return Constant([=](const ir::Argument& given) { return IsNumber(given, number); });
}

Pattern Axis(int64_t axis, int64_t rank) {
  const Pattern alone =
      Constant([=](const ir::Argument& given) { return ReadAxis(given, rank) == axis; });
  return alone | List({alone});
}

Pattern List(std::vector<Pattern> items) {
  return Pattern([items = std::move(items)](const ir::Argument& argument, Captures& captures) {
    const auto* given = argument.As<ir::Argument::List>();
    const auto fits = [&](const Pattern& pattern, const ir::Argument& item) {
      return pattern.Try(item, captures);
    };
    return given && std::equal(items.begin(), items.end(), given->begin(), given->end(), fits);
  });
}

Pattern Made(Op op, Arguments arguments) { return ResultOf(op, false, std::move(arguments)); }

Pattern MadeInPlace(Op op, Arguments arguments) { return ResultOf(op, true, std::move(arguments)); }

Pattern operator|(Pattern first, Pattern second) {
  return Pattern([first = std::move(first), second = std::move(second)](
                     const ir::Argument& argument, Captures& captures) {
    return first.Try(argument, captures) || second.Try(argument, captures);
  });
}

}  // namespace regraft::ops
