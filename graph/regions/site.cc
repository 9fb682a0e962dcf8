#include "regraft/graph/regions/site.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace regraft::regions {

View Site::Tensor(const ir::Value* value) {
  std::optional<View> view = value ? lowering.ViewOf(*value) : std::nullopt;
  Require(view.has_value());
  return view ? *std::move(view) : builder.Number(0);
}

View Site::Operand(std::string_view name, const Dims& to) {
  const View view = call.operand(name) ? Tensor(name) : builder.Number(Number(name));
  return Require(view.Expand(to).has_value()) ? view : builder.Number(0);
}

double Site::Number(std::string_view name, std::optional<double> fallback) {
  const ir::Argument& given = call[name];
  if (const auto* number = given.As<double>()) return *number;
  if (const auto* number = given.As<int64_t>()) return static_cast<double>(*number);
  if (const auto* truth = given.As<bool>()) return *truth;
  Require(given.is_none() && fallback);
  return fallback.value_or(0);
}

Dims Site::Integers(std::string_view name) {
  Dims integers;
  if (!Has(name)) return integers;
  call[name].ForEachItem([&](const ir::Argument& item) {
    if (Require(item.As<int64_t>())) integers.push_back(*item.As<int64_t>());
  });
  return integers;
}

int64_t Site::Axis(std::string_view name, int64_t rank) {
  const std::optional<int64_t> axis = call.Axis(name, rank);
  Require(axis.has_value());
  return axis.value_or(0);
}

Dims Site::Axes(std::string_view name, int64_t rank) {
  Dims axes = Integers(name);
  for (int64_t& axis : axes) {
    Require(axis >= -rank && axis < rank);
    if (axis < 0) axis += rank;
  }
  return Require(std::set(axes.begin(), axes.end()).size() == axes.size()) ? axes : Dims();
}

bool Site::IsSmallConstant(const View& view) const {
  const auto is_small = [](float entry) { return std::abs(entry) < 0x1p24f; };
  return builder.program().IsConstant(view) &&
         std::ranges::all_of(builder.program().Read(view), is_small);
}

std::vector<float> Site::Constant(std::string_view name, int64_t count, float fallback) {
  if (Has(name)) {
    const View view = Tensor(name);
    if (Require(builder.program().IsConstant(view) && view.count() == count &&
                view.element == kernels::Element::kFloat)) {
      return builder.program().Read(view);
    }
  }
  return std::vector(count, fallback);
}

}  // namespace regraft::regions
