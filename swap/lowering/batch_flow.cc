#include "regraft/swap/lowering/batch_flow.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/swap/lowering/axis_maps.h"
#include "regraft/swap/lowering/known_calls.h"
#include "regraft/swap/lowering/operator_flows.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {
namespace {

using Flows = std::vector<Flow>;
using Kind = Flow::Kind;

constexpr Flow kBags{.kind = Kind::kBags};
constexpr Flow kLost{.kind = Kind::kLost};

// What a leaf of a jagged container is when empty bags have been added to each key.
Flow JaggedLeafFlow(const SpecLeaf& leaf) {
  if (leaf.is_per_id()) return {};
  if (leaf.field == JaggedField::kLengths) return Flow::Lengths(leaf.keys);
  return leaf.field == JaggedField::kOffsets ? Flow::Offsets(leaf.keys) : kLost;
}

// A structure has a flow only if its parts agree: all bags, all rows, or all unchanged.
Flow UnflattenFlow(const ir::Node& node, const FlowState& state) {
  const auto is_unchanged = [&](const ir::Value* leaf) { return state.Of(leaf).unchanged(); };
  if (std::ranges::all_of(node.Operands(), is_unchanged)) return {};
  const std::vector<SpecLeaf> leaves = SpecLeaves(node.spec());
  bool bags = true;
  bool rows = true;
  for (size_t i = 0; i < leaves.size(); ++i) {
    Flow flow = state.Of(node.argument(i).value());
    flow.uniform_axes = 0;
    bags &= flow != kLost && flow == (leaves[i].field ? JaggedLeafFlow(leaves[i]) : kBags);
    rows &= !leaves[i].field && flow.SameLayout(Flow::Samples());
  }
  if (bags) return kBags;
  return rows ? Flow::Samples() : kLost;
}

Flows FlattenFlows(const ir::Node& node, const FlowState& state) {
  const Flow whole = state.Of(node.argument(0).value());
  Flows flows;
  for (const SpecLeaf& leaf : SpecLeaves(node.spec())) {
    flows.push_back(whole == kBags && leaf.field ? JaggedLeafFlow(leaf) : whole);
  }
  return flows;
}

absl::StatusOr<Flows> ModuleFlows(const ir::Node& node, const FlowState& state) {
  const ModuleRole role = RoleOf(node);
  if (role == ModuleRole::kUnknown) return Refusal("is not known to keep samples apart");
  const Flow given = state.Of(node.argument(0).value());
  if (node.Operands().size() == 1) {
    if (given.unchanged()) return Flows(1);
    if (given == (role == ModuleRole::kRegroups ? Flow::Samples() : kBags)) {
      return Flows{role == ModuleRole::kPools ? Flow::Samples() : given};
    }
  }
  return Refusal("is given features whose padding is not known to be whole, empty samples");
}

absl::StatusOr<Flows> FlowsOf(const ir::Node& node, const FlowState& state) {
  switch (node.kind()) {
    case ir::NodeKind::kCall:
      return OperatorFlows(node, state);
    case ir::NodeKind::kCallModule:
      return ModuleFlows(node, state);
    case ir::NodeKind::kUnflatten:
      return Flows{UnflattenFlow(node, state)};
    case ir::NodeKind::kFlatten:
      return FlattenFlows(node, state);
    case ir::NodeKind::kInput:
      return Flows{state.Of(node.output())};
    case ir::NodeKind::kAttribute:
    case ir::NodeKind::kOutput:
      break;
  }
  return Flows(node.outputs().size());
}

bool FollowsBatchSize(const ir::SizeExpr& size, const FlowState& state) {
  bool follows = false;
  size.ForEachSymbol(
      [&](const std::string& symbol) { follows |= state.batch_symbols.contains(symbol); });
  return follows;
}

// Holds `flow` against the tensor's shape, in which the batch must be whole and on one axis only.
Flow Checked(Flow flow, const ir::Value& value, const FlowState& state) {
  if (!value.type().is_tensor()) return flow;
  if (Rank(value) > kMaxRank) return kLost;
  for (int64_t axis = 0; axis < Rank(value); ++axis) {
    if (!FollowsBatchSize(value.type().sizes[axis], state)) continue;
    if (flow.unchanged() && (flow.uniform_axes >> axis & 1) != 0) flow = Flow::Samples(axis);
    if (!flow.has_axis() || flow.axis != axis) return kLost;
  }
  if (!flow.has_axis()) return flow;
  const int64_t size = state.Size(value, flow.axis).value_or(0);
  const int64_t entries = flow.kind == Kind::kOffsets && size > 0 ? size - 1 : size;
  const bool whole =
      entries > 0 && static_cast<__int128>(flow.outer) * flow.inner * state.batch == entries;
  return whole ? flow : kLost;
}

// For each group that is written to, the values that have joined it since the last write.
using Unwritten = absl::flat_hash_map<ir::AliasAnalysis::Group, std::vector<const ir::Value*>>;

// A write must leave its target's layout as it was, since other values view that memory. What was
// known of the contents of `views` no longer holds.
absl::Status Write(const ir::Node& node, const ir::Value& target,
                   const std::vector<const ir::Value*>& views, FlowState& state) {
  const Flow result = node.outputs().empty() ? Flow() : state.Of(node.output());
  if (!state.Of(&target).SameLayout(result)) {
    return Refusal("writes samples into a tensor that has no batch axis");
  }
  for (const ir::Value* view : views) {
    Flow& flow = state.flows[view];
    if (flow.kind == Kind::kOffsets || flow.kind == Kind::kBags) flow = kLost;
    flow.padding = Flow::Padding::kAnything;
    flow.uniform_axes = 0;
  }
  return absl::OkStatus();
}

absl::Status Visit(const ir::Node& node, const ir::AliasAnalysis& aliases, Unwritten& unwritten,
                   FlowState& state) {
  ABSL_ASSIGN_OR_RETURN(const Flows flows, FlowsOf(node, state));
  for (const ir::Value* output : node.outputs()) {
    const Flow flow = state.flows[output] = Checked(flows[output->index()], *output, state);
    if (flow == kLost && output->type().is_tensor() && !output->users().empty()) {
      return Refusal("gives a tensor in which the samples cannot be told apart");
    }
    if (aliases.IsWritten(output)) unwritten[aliases.GroupOf(output)].push_back(output);
  }
  for (const ir::Value* target : aliases.Writes(node)) {
    ABSL_RETURN_IF_ERROR(
        Write(node, *target, std::exchange(unwritten[aliases.GroupOf(target)], {}), state));
  }
  return absl::OkStatus();
}

// In a static export, a result that never met the inputs' batch axis may still have been sized by
// it.
bool CanBeCut(const ir::Value& result, const FlowState& state) {
  const Flow flow = state.Of(&result);
  if (!result.type().is_tensor()) return flow.unchanged();
  if (!flow.unchanged()) return flow.has_axis();
  const auto may_be_batch = [&](const ir::SizeExpr& size) {
    const int64_t entries = size.constant().value_or(0);
    return entries > 0 && entries % state.batch == 0;
  };
  return std::ranges::none_of(result.type().sizes, may_be_batch) || !state.is_static;
}

absl::Status CannotPad(const ir::Node& node, std::string_view why) {
  return Refusal(
      absl::StrCat("cannot pad batches: ", Describe(node), " ", why,
                   "; send full batches, or export with a dynamic batch and do not pad"));
}

}  // namespace

absl::StatusOr<Flows> FollowBatch(const ir::Graph& graph, FlowState state,
                                  const ir::EffectsOracle& oracle) {
  const ir::AliasAnalysis aliases(graph, oracle);
  Unwritten unwritten;
  for (const ir::Node* node : graph.Nodes()) {
    if (const absl::Status status = Visit(*node, aliases, unwritten, state); !status.ok()) {
      return CannotPad(*node, status.message());
    }
  }
  Flows results;
  for (const ir::NamedArgument& named : graph.output_node().arguments()) {
    const ir::Value* result = named.argument.value();
    if (result && !CanBeCut(*result, state)) {
      return CannotPad(result->producer(), "gives an output that may depend on the batch size");
    }
    results.push_back(state.Of(result));
  }
  return results;
}

}  // namespace regraft::swap
