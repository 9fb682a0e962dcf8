#include "regraft/serialization/pt2/traced_sizes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string_view>

#include "regraft/graph/ops/call.h"

namespace regraft::pt2 {
namespace {

using ir::SizeExpr;

using ops::Op;

bool Expands(const ir::Node& node) { return ops::Call(node).Is(Op::kExpand, Op::kExpandAs); }

bool Cuts(const ir::Node& node) {
  return ops::Call(node).Is(Op::kSlice, Op::kNarrow, Op::kSplitBySizes, Op::kSplitEvenly);
}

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
  const std::optional<Values> x = ValuesOf(a);
  const std::optional<Values> y = ValuesOf(b);
  return x && y && (reshapes_.contains(Ratio(*x, *y)) || reshapes_.contains(Ratio(*y, *x)));
}

bool TracedSizes::Resizes(const SizeExpr& a, const SizeExpr& b) const {
  const std::optional<Values> x = ValuesOf(a);
  const std::optional<Values> y = ValuesOf(b);
  return x && y && resizes_.contains(std::minmax({Exactly(*x), Exactly(*y)}));
}

TracedSizes::Key TracedSizes::Ratio(const Values& a, const Values& b) {
  Key key;
  std::ranges::transform(a, b, key.begin(), [](double over, double under) {
    const double ratio = under == 0 ? 0 : over / under;
    return std::abs(ratio) < 1e38 ? static_cast<float>(ratio) : 0;
  });
  return key;
}

TracedSizes::Key TracedSizes::Exactly(const Values& values) {
  Values ones;
  ones.fill(1);
  return Ratio(values, ones);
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
    const bool reshapes = operand && ops::Call(*node).Is(Op::kReshape, Op::kReshapeAs);
    const bool resizes = operand && (Expands(*node) || Cuts(*node));
    for (const ir::Value* output : node->outputs()) {
      if (!output->type().is_tensor()) continue;
      AddShape(output->type().sizes);
      if (reshapes) AddReshape(operand->type().sizes, output->type().sizes);
      if (resizes) AddResize(*node, operand->type().sizes, output->type().sizes);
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

// A reshape compares the leading products of the dimensions that differ.
void TracedSizes::AddReshape(absl::Span<const SizeExpr> from, absl::Span<const SizeExpr> to) {
  while (!from.empty() && !to.empty() && from.back() == to.back()) {
    from.remove_suffix(1);
    to.remove_suffix(1);
  }
  while (!from.empty() && !to.empty() && from.front() == to.front()) {
    from.remove_prefix(1);
    to.remove_prefix(1);
  }
  const std::vector<Values> before = RunningProducts(from);
  for (const Values& after : RunningProducts(to)) {
    for (const Values& count : before) reshapes_.insert(Ratio(count, after));
  }
}

void TracedSizes::AddResize(const ir::Node& node, absl::Span<const SizeExpr> from,
                            absl::Span<const SizeExpr> to) {
  const auto* step = node.argument("step").As<int64_t>();
  SizeExpr inner = 1;
  // Nothing is asked about the first dimension of a slice, which no stride depends on.
  const size_t least = Expands(node) ? 0 : 1;
  for (size_t left = kMostDimensions; left > 0 && std::min(from.size(), to.size()) > least;
       --left) {
    const auto before = ValuesOf(SizeExpr::Apply(SizeExpr::Op::kMul, {from.back(), inner}));
    const auto after =
        ValuesOf(SizeExpr::Apply(SizeExpr::Op::kMul, {to.back(), inner, step ? *step : 1}));
    if (before && after && from.back() != to.back()) {
      resizes_.insert(std::minmax({Exactly(*before), Exactly(*after)}));
    }
    if (!Expands(node)) inner = SizeExpr::Apply(SizeExpr::Op::kMul, {from.back(), inner});
    from.remove_suffix(1);
    to.remove_suffix(1);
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

}  // namespace regraft::pt2
