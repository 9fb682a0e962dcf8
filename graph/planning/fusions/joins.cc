#include "regraft/graph/planning/fusions/joins.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/match.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/fusions/layers.h"
#include "regraft/graph/planning/fusions/pairwise_dots.h"

namespace regraft {
namespace {

bool TakesPieces(const ir::Node& node) {
  return node.Calls(kPairwiseDotsOperator) ||
         (node.Calls(kLayersOperator) && node.argument("precisions").is_none());
}

// Whether `input` is made only for `user`, by joining pieces along the axis that `user` would.
bool CanReadPieces(const ir::Node& user, const ir::Value& input, const ir::AliasAnalysis& aliases) {
  const int64_t rank = ops::Rank(input);
  const int64_t axis = user.Calls(kLayersOperator) ? rank - 1 : 1;
  const ops::Pattern join = ops::Made(ops::Op::kCat, {{"dim", ops::Axis(axis, rank)}}).UsedOnce();
  if (!join.Matches(&input) || IsConstant(input)) return false;
  const auto is_plain = [&](const ir::Value* piece) {
    return IsFloatTensor(*piece) && ops::Rank(*piece) == rank && !aliases.IsWritten(piece);
  };
  const std::vector<ir::Value*> pieces = input.producer().Operands();
  return !pieces.empty() && std::ranges::all_of(pieces, is_plain);
}

// Says whether there was any join.
bool ReadPieces(ir::Graph& graph, ir::Node& user, const ir::AliasAnalysis& aliases) {
  const ir::Argument::List& given = *user.argument(0).As<ir::Argument::List>();
  ir::Argument::List pending(given.rbegin(), given.rend());  // The next is last.
  ir::Argument::List inputs;
  std::vector<ir::Node*> joins;  // Each before those that it reads.
  while (!pending.empty()) {
    ir::Value* input = pending.back().value();
    pending.pop_back();
    if (!CanReadPieces(user, *input, aliases)) {
      inputs.emplace_back(input);
      continue;
    }
    const std::vector<ir::Value*> pieces = joins.emplace_back(&input->producer())->Operands();
    pending.insert(pending.end(), pieces.rbegin(), pieces.rend());
  }
  if (joins.empty()) return false;
  std::vector<ir::NamedArgument> arguments = user.arguments();
  arguments[0].argument = std::move(inputs);
  graph.SetArguments(user, std::move(arguments));
  for (ir::Node* join : joins) graph.Erase(*join);
  return true;
}

}  // namespace

bool ReadJoinsInPlace(ir::Graph& graph, Planning& planning) {
  const ir::AliasAnalysis aliases(graph, planning.effects);
  bool changed = false;
  for (ir::Node* node : graph.Nodes()) {
    if (TakesPieces(*node)) changed |= ReadPieces(graph, *node, aliases);
  }
  return changed;
}

}  // namespace regraft
