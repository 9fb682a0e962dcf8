#include "regraft/swap/batch/input_flows.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/swap/batch/sparse_rules.h"
#include "regraft/swap/lowering/mark_inputs.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {
namespace {

using batch::Flow;

// The offsets that some lookup takes with `ids`, or else `ids`.
const ir::Value* OffsetsOf(const ir::Value& ids) {
  for (const ir::Node* user : ids.users()) {
    for (const ir::Value* operand : user->Operands()) {
      if (HasMark(*operand, kRequiresPadding)) return operand;
    }
  }
  return &ids;
}

Flow OfBareInput(const ir::Value& input, const batch::FlowState& state) {
  if (!input.type().is_tensor() || input.type().sizes.empty()) return {};
  if (HasMark(input, kAllowPartial)) return Flow::Ids({OffsetsOf(input)});
  if (HasMark(input, kRequiresPadding)) return Flow::Offsets({&input});
  const std::optional<int64_t> fixed = input.type().sizes[0].constant();
  return !fixed || (state.is_static && state.batch == *fixed) ? Flow::Samples() : Flow();
}

// Gives the symbol in the size of the input's batch axis its value.
absl::Status Bind(const ir::Value& input, const Flow& flow, batch::FlowState& state) {
  const batch::Extent size = flow.outer * state.batch + (flow.kind == Flow::Kind::kOffsets ? 1 : 0);
  if (flow.axis < std::ssize(input.type().sizes)) {
    if (const auto& linear = input.type().sizes[flow.axis].linear(); linear && linear->scale != 0) {
      state.batch_symbols.try_emplace(linear->symbol,
                                      (size + batch::Extent(-1) * linear->offset) / linear->scale);
    }
  }
  if (flow.outer != 0 && state.Size(input, flow.axis) == size) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "'", input.name(), "' was exported with a first size that such a batch does not give"));
}

}  // namespace

absl::StatusOr<batch::FlowState> InputFlows(const ir::Graph& graph, const ir::Interface& interface,
                                            batch::Extent batch, bool is_static,
                                            absl::Span<const Flow> bare) {
  const std::vector<ir::Value*> inputs = graph.Inputs();
  const std::vector<SpecLeaf> leaves = SpecLeaves(interface.inputs);
  if (inputs.size() != leaves.size()) {
    return absl::InvalidArgumentError("the interface does not describe the graph's inputs");
  }
  batch::FlowState state{.batch = std::move(batch), .is_static = is_static};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const SpecLeaf& leaf = leaves[i];
    const Flow flow = leaf.field     ? JaggedLeafFlow(leaf, {inputs[leaf.first_leaf], 0, leaf.keys})
                      : bare.empty() ? OfBareInput(*inputs[i], state)
                                     : bare[i];
    if (flow.kind == Flow::Kind::kLost) {
      return absl::FailedPreconditionError(absl::StrCat(
          "'", inputs[i]->name(),
          "' belongs to features of variable stride; export them with a fixed stride"));
    }
    if (flow.has_batch_axis()) {
      ABSL_RETURN_IF_ERROR(Bind(*inputs[i], flow, state));
    }
    state.flows[inputs[i]] = flow;
  }
  return state;
}

}  // namespace regraft::swap
