#include "regraft/graph/passes/tracing_assertions.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ir {
namespace {

using ValueSet = absl::flat_hash_set<const Value*>;

// The sizes of the graph's tensors, as text.
absl::flat_hash_set<std::string> FindDimensions(const Graph& graph) {
  absl::flat_hash_set<std::string> dimensions;
  for (const Node* node : graph.Nodes()) {
    for (const Value* output : node->outputs()) {
      if (!output->type().is_tensor()) continue;
      for (const SizeExpr& size : output->type().sizes) {
        if (size.constant() || !size.known()) continue;
        dimensions.insert(size.ToString());
        size.ForEachSymbol([&](const std::string& symbol) { dimensions.insert(symbol); });
      }
    }
  }
  return dimensions;
}

// The ints that are a dimension of some tensor, or a sum, a product or a multiple of such.
ValueSet FindSizes(const Graph& graph) {
  const absl::flat_hash_set<std::string> dimensions = FindDimensions(graph);
  ValueSet sizes;
  const auto is_size = [&](const Argument& term) { return sizes.contains(term.value()); };
  const auto is_factor = [&](const Argument& term) {
    return is_size(term) || (term.As<int64_t>() && *term.As<int64_t>() > 0);
  };
  for (const Node* node : graph.Nodes()) {
    if (node->outputs().size() != 1 || node->output()->type().kind != Type::Kind::kInt) continue;
    const std::vector<SizeExpr>& known = node->output()->type().sizes;
    const Argument& a = node->argument(0);
    const Argument& b = node->argument(1);
    if ((known.size() == 1 && dimensions.contains(known[0].ToString())) ||
        ops::IsSizeQuery(*node) || (node->Calls("_operator.add") && is_size(a) && is_size(b)) ||
        (node->Calls("_operator.mul") && is_factor(a) && is_factor(b))) {
      sizes.insert(node->output());
    }
  }
  return sizes;
}

bool OnlyRulesOutZeroOrOne(const Node& condition, const ValueSet& sizes) {
  const auto compares = [&](const Node& node, std::string_view op, int size_at, int64_t lowest) {
    const auto* bound = node.argument(1 - size_at).As<int64_t>();
    return node.Calls(op) && sizes.contains(node.argument(size_at).value()) && bound &&
           (*bound == lowest || *bound == lowest + 1);
  };
  if (const Value* negated = condition.argument(0).value(); condition.Calls("torch.sym_not")) {
    return negated && compares(negated->producer(), "_operator.eq", 0, 0);
  }
  return compares(condition, "_operator.ne", 0, 0) || compares(condition, "_operator.gt", 0, 0) ||
         compares(condition, "_operator.lt", 1, 0) || compares(condition, "_operator.ge", 0, 1) ||
         compares(condition, "_operator.le", 1, 1);
}

}  // namespace

bool DropTracingAssertions(Graph& graph) {
  const ValueSet sizes = FindSizes(graph);
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    for (Graph* subgraph : node->Subgraphs()) changed |= DropTracingAssertions(*subgraph);
    const Value* condition = node->argument(0).value();
    if (ops::Call(*node).Is(ops::Op::kAssertScalar) && node->outputs().empty() && condition &&
        OnlyRulesOutZeroOrOne(condition->producer(), sizes)) {
      graph.Erase(*node);
      changed = true;
    }
  }
  return changed;
}

}  // namespace regraft::ir
