#include "regraft/serialization/pt2/traced_sizes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string_view>

#include "absl/algorithm/container.h"

namespace regraft::pt2 {
namespace {

using ir::SizeExpr;

constexpr std::string_view kReshapes[] = {"aten.view.default",         "aten.view_as.default",
                                          "aten._unsafe_view.default", "aten.reshape.default",
                                          "aten.reshape_as.default",   "aten.flatten.using_ints",
                                          "aten.unflatten.int"};
constexpr std::string_view kResizes[] = {"aten.slice.Tensor",     "aten.narrow.default",
                                         "aten.split.Tensor",     "aten.split_with_sizes.default",
                                         "aten.chunk.default",    "aten.expand.default",
                                         "aten.expand_as.default"};

// libtorch has no tensor of more dimensions, and pairs of them are compared.
constexpr size_t kMostDimensions = 64;

}  // namespace

TracedSizes::TracedSizes(const ir::Graph& graph, absl::Span<const SizeExpr> others) {
  std::minstd_rand random;
  for (const ir::Value* input : graph.Inputs()) {
    for (const SizeExpr& size : input->type().sizes) {
      size.ForEachSymbol([&](const std::string& symbol) {
        // Of all magnitudes, so that one symbol divided by another is not always 0.
        for (int64_t& value : points_[symbol]) {
          const int64_t least = int64_t{8} << random() % 18;
          value = least + static_cast<int64_t>(random()) % least;
        }
      });
    }
  }
  AddGraph(graph);
  for (const SizeExpr& size : others) AddShape({size});
}

bool TracedSizes::Has(const SizeExpr& expr) const {
  const std::optional<Values> values = ValuesOf(expr);
  // One that hardly ever varies, such as `1 % s`, would pass for a multiple of any fixed size.
  return values && std::ranges::min(*values) != std::ranges::max(*values) &&
         sizes_.contains(Direction(*values));
}

absl::Span<const SizeExpr> TracedSizes::With(const std::string& symbol) const {
  const auto found = by_symbol_.find(symbol);
  return found == by_symbol_.end() ? absl::Span<const SizeExpr>() : found->second;
}

bool TracedSizes::Reshapes(const SizeExpr& a, const SizeExpr& b) const {
  return Changes(reshapes_, a, b);
}

bool TracedSizes::Resizes(const SizeExpr& a, const SizeExpr& b) const {
  return Changes(resizes_, a, b);
}

TracedSizes::Key TracedSizes::Ratio(const Values& a, const Values& b) {
  Key key;
  std::ranges::transform(a, b, key.begin(), [](double over, double under) {
    const double ratio = under == 0 ? 0 : over / under;
    return std::abs(ratio) < 1e38 ? static_cast<float>(ratio) : 0;
  });
  return key;
}

TracedSizes::Key TracedSizes::Direction(const Values& values) {
  Values largest;
  largest.fill(std::abs(std::ranges::max(values, {}, [](double x) { return std::abs(x); })));
  return Ratio(values, largest);
}

void TracedSizes::AddGraph(const ir::Graph& graph) {
  for (const ir::Node* node : graph.Nodes()) {
    for (const ir::Graph* subgraph : node->Subgraphs()) AddGraph(*subgraph);
    const ir::Value* operand = node->argument(0).value();
    const bool reshapes = absl::c_linear_search(kReshapes, node->target());
    const bool changes = reshapes || absl::c_linear_search(kResizes, node->target());
    const auto* step = node->argument("step").As<int64_t>();
    for (const ir::Value* output : node->outputs()) {
      if (!output->type().is_tensor()) continue;
      AddShape(output->type().sizes);
      if (!changes || !operand) continue;
      AddChange(operand->type().sizes, output->type().sizes, step ? static_cast<double>(*step) : 1,
                reshapes ? reshapes_ : resizes_);
    }
  }
}

void TracedSizes::AddShape(absl::Span<const SizeExpr> sizes) {
  for (const SizeExpr& size : sizes) {
    const std::optional<Values> values = size.constant() ? std::nullopt : ValuesOf(size);
    if (!values || !dimensions_.insert(size.ToString()).second) continue;
    sizes_.insert(Direction(*values));
    size.ForEachSymbol([&](const std::string& symbol) {
      std::vector<SizeExpr>& known = by_symbol_[symbol];
      if (known.empty() || known.back() != size) known.push_back(size);
    });
  }
  const std::vector<SizeExpr> innermost_first(sizes.rbegin(), sizes.rend());
  for (const Values& stride : RunningProducts(innermost_first)) sizes_.insert(Direction(stride));
}

// What a change of shape compares is the leading products of the dimensions that differ.
void TracedSizes::AddChange(absl::Span<const SizeExpr> from, absl::Span<const SizeExpr> to,
                            double step, std::set<Key>& changes) const {
  while (!from.empty() && !to.empty() && from.back() == to.back()) {
    from.remove_suffix(1);
    to.remove_suffix(1);
  }
  while (!from.empty() && !to.empty() && from.front() == to.front()) {
    from.remove_prefix(1);
    to.remove_prefix(1);
  }
  const std::vector<Values> before = RunningProducts(from);
  for (Values after : RunningProducts(to)) {
    for (double& value : after) value *= step;
    for (const Values& count : before) changes.insert(Ratio(count, after));
  }
}

std::vector<TracedSizes::Values> TracedSizes::RunningProducts(
    absl::Span<const SizeExpr> sizes) const {
  std::vector<Values> products;
  for (const SizeExpr& size : sizes.subspan(0, kMostDimensions)) {
    std::optional<Values> values = ValuesOf(size);
    if (!values) break;
    if (!products.empty()) {
      std::ranges::transform(*values, products.back(), values->begin(), std::multiplies<>());
    }
    products.push_back(*values);
  }
  return products;
}

std::optional<TracedSizes::Values> TracedSizes::ValuesOf(const SizeExpr& expr) const {
  Values values;
  if (const std::optional<int64_t> constant = expr.constant()) {
    values.fill(static_cast<double>(*constant));
    return values;
  }
  for (size_t point = 0; point < kPoints; ++point) {
    bool is_inputs = expr.known();
    const std::optional<int64_t> value = expr.Evaluate([&](std::string_view symbol) {
      const auto found = points_.find(symbol);
      is_inputs &= found != points_.end();
      return is_inputs ? std::optional(found->second[point]) : std::nullopt;
    });
    if (!is_inputs) return std::nullopt;
    values[point] = static_cast<double>(value.value_or(0));  // A division by 0, at this point.
  }
  return values;
}

bool TracedSizes::Changes(const std::set<Key>& changes, const SizeExpr& a,
                          const SizeExpr& b) const {
  const std::optional<Values> first = ValuesOf(a);
  const std::optional<Values> second = ValuesOf(b);
  return first && second &&
         (changes.contains(Ratio(*first, *second)) || changes.contains(Ratio(*second, *first)));
}

}  // namespace regraft::pt2
