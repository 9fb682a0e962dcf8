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
      cat.outputs().size() != 1 || input.users().size() != 1 || IsConstant(input)) {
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
  const Argument::List& given = *user.argument(0).As<Argument::List>();
  Argument::List pending(given.rbegin(), given.rend());  // The next is last.
  Argument::List inputs;
  std::vector<Node*> joins;  // Each before those that it reads.
  while (!pending.empty()) {
    Value* input = pending.back().value();
    pending.pop_back();
    if (!CanReadPieces(user, *input, aliases)) {
      inputs.emplace_back(input);
      continue;
    }
    const std::vector<Value*> pieces = joins.emplace_back(&input->producer())->Operands();
    pending.insert(pending.end(), pieces.rbegin(), pieces.rend());
  }
  if (joins.empty()) return false;
  std::vector<NamedArgument> arguments = user.arguments();
  arguments[0].argument = std::move(inputs);
  graph.SetArguments(user, std::move(arguments));
  for (Node* join : joins) graph.Erase(*join);
  return true;
}

}  // namespace

bool ReadJoinsInPlace(Graph& graph, const EffectsOracle& oracle) {
  const AliasAnalysis aliases(graph, oracle);
  bool changed = false;
  for (Node* node : graph.Nodes()) {
    if (!node->Calls(kLayersOperator) && !node->Calls(kPairwiseDotsOperator)) continue;
    changed |= ReadPieces(graph, *node, aliases);
  }
  return changed;
}

}  // namespace regraft::ir
