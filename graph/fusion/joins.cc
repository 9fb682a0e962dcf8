#include "regraft/graph/fusion/joins.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/fusion/constants.h"
#include "regraft/graph/fusion/fused_operators.h"

namespace regraft::ir {
namespace {

// Whether `input` is made only for `user`, by joining pieces along the axis that `user` would.
bool CanReadPieces(const Node& user, const Value& input, const AliasAnalysis& aliases) {
  const Node& cat = input.producer();
  if (!(cat.Calls("aten.cat.default") || cat.Calls("aten.concat.default")) ||
      input.users().size() != 1 || IsConstant(input)) {
    return false;
  }
  const int64_t rank = std::ssize(input.type().sizes);
  const int64_t axis = user.Calls(kLayersOperator) ? rank - 1 : 1;
  const Argument dim = cat.argument("dim").is_none() ? 0 : cat.argument("dim");
  const auto is_plain = [&](const Value* piece) {
    return IsFloatTensor(piece->type()) && std::ssize(piece->type().sizes) == rank &&
           !aliases.IsWritten(piece);
  };
  return (dim == Argument(axis) || dim == Argument(axis - rank)) && !cat.Operands().empty() &&
         std::ranges::all_of(cat.Operands(), is_plain);
}

// Says whether there was any join.
bool ReadPieces(Graph& graph, Node& user, const AliasAnalysis& aliases) {
  Argument::List inputs;
  std::vector<Node*> joins;
  for (const Argument& input : *user.argument(0).As<Argument::List>()) {
    if (!CanReadPieces(user, *input.value(), aliases)) {
      inputs.push_back(input);
      continue;
    }
    joins.push_back(&input.value()->producer());
    std::ranges::copy(joins.back()->Operands(), std::back_inserter(inputs));
  }
  std::vector<NamedArgument> arguments = user.arguments();
  arguments[0].argument = std::move(inputs);
  graph.SetArguments(user, std::move(arguments));
  for (Node* join : joins) graph.Erase(*join);
  return !joins.empty();
}

}  // namespace

bool ReadJoinsInPlace(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    if (!node->Calls(kLayersOperator) && !node->Calls(kPairwiseDotsOperator)) continue;
    while (ReadPieces(graph, *node, aliases)) changed = true;
  }
  return changed;
}

}  // namespace regraft::ir
