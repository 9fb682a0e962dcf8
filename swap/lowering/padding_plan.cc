#include "regraft/swap/lowering/padding_plan.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/ir/size_names.h"
#include "regraft/serialization/jagged_sizes.h"
#include "regraft/swap/batch/input_flows.h"
#include "regraft/swap/batch/sparse_rules.h"
#include "regraft/swap/lowering/mark_inputs.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {
namespace {

using batch::Flow;
using Kind = InputStaging::Kind;

constexpr int64_t kLargestBatch = int64_t{1} << 24;

// Unknown unless the input is a tensor that has one.
ir::SizeExpr FirstSize(const ir::Value& input) {
  const ir::Type& type = input.type();
  return type.is_tensor() && !type.sizes.empty() ? type.sizes[0] : ir::SizeExpr();
}

std::optional<int64_t> FixedBatch(const ir::Graph& graph, const ir::Interface& interface) {
  // Among bare tensors only the marks tell the number of bags from the number of ids.
  const std::vector<SpecLeaf> leaves = SpecLeaves(interface.inputs);
  if (std::ranges::none_of(leaves, &SpecLeaf::is_per_id)) {
    for (const ir::Value* input : graph.Inputs()) {
      const std::optional<int64_t> size = FirstSize(*input).constant();
      if (size > 1 && HasMark(*input, kRequiresPadding)) return size.value_or(0) - 1;
    }
  }
  return interface.fixed_batch;
}

absl::StatusOr<InputStaging> StagingOf(const ir::Value& input, const Flow& flow,
                                       const PadOptions& options) {
  InputStaging staging{input.name(), Kind::kAsItIs, flow.outer.constant().value_or(1)};
  if (flow.kind == Flow::Kind::kSamples) staging.kind = Kind::kZeros;
  if (flow.kind == Flow::Kind::kOffsets) staging.kind = Kind::kOffsets;
  if (flow.kind != Flow::Kind::kIds || !input.type().is_tensor() || input.type().sizes.empty()) {
    return staging;
  }
  staging.kind = Kind::kPartial;
  staging.max_size = options.max_ids;
  if (const std::optional<int64_t> fixed = FirstSize(input).constant()) {
    if (!HasMark(input, kAllowPartial)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot pad batches: the export fixed the size of '", input.name(), "' at ", *fixed,
          ", and more than lookups read it; export with a dynamic number of ids"));
    }
    staging.max_size = std::min(*fixed, options.max_ids.value_or(*fixed));
  }
  return staging;
}

// In a static export, a result that never met the inputs' batch axis may still have been sized by
// it.
bool CanBeCut(const ir::Value& result, const batch::FlowState& state) {
  const Flow& flow = state.Of(&result);
  if (!result.type().is_tensor()) return flow.ignores_empty_samples();
  if (!flow.ignores_empty_samples()) return flow.has_batch_axis() && flow.outer.constant();
  const auto may_be_batch = [&](const ir::SizeExpr& size) {
    return size.constant() > 0 && (state.Evaluate(size) / state.batch).known();
  };
  return std::ranges::none_of(result.type().sizes, may_be_batch) || !state.is_static;
}

absl::Status CannotPad(const ir::Node& node, std::string_view why) {
  return absl::FailedPreconditionError(
      absl::StrCat("cannot pad batches: ", Describe(node), " ", why,
                   "; send full batches, or export with a dynamic batch and do not pad"));
}

// Refuses at the first node that might let an empty sample reach a real one.
absl::StatusOr<std::vector<Flow>> OutputFlows(const ir::Graph& graph,
                                              const batch::Analysis& analysis) {
  for (const ir::Node* node : graph.Nodes()) {
    const batch::Break* broken = analysis.BreakAt(*node);
    if (broken && !broken->ignores_empty_samples) return CannotPad(*node, broken->why);
  }
  std::vector<Flow> flows;
  for (const ir::NamedArgument& named : graph.output_node().arguments()) {
    const ir::Value* result = named.argument.value();
    if (result && !CanBeCut(*result, analysis.state())) {
      return CannotPad(result->producer(), "gives an output that may depend on the batch size");
    }
    flows.push_back(analysis.Of(result));
  }
  return flows;
}

}  // namespace

std::optional<int64_t> PaddedBatch(const ir::Graph& graph, const ir::Interface& interface,
                                   const PadOptions& options) {
  return options.max_batch ? options.max_batch : FixedBatch(graph, interface);
}

absl::StatusOr<PaddingPlan> PlanPadding(const ir::Graph& graph, const ir::Interface& interface,
                                        const ir::EffectsOracle& oracle,
                                        const PadOptions& options) {
  const std::optional<int64_t> fixed = FixedBatch(graph, interface);
  PaddingPlan plan{.batch = PaddedBatch(graph, interface, options).value_or(0)};
  if (fixed && *fixed != plan.batch) {
    return absl::InvalidArgumentError(absl::StrCat("cannot pad to a batch of ", plan.batch,
                                                   ", since the export fixed it at ", *fixed));
  }
  if (plan.batch < 1 || plan.batch > kLargestBatch || options.max_ids.value_or(0) < 0) {
    return absl::InvalidArgumentError(absl::StrCat("the maximum batch must be from 1 to ",
                                                   kLargestBatch,
                                                   ", and that of ids must not be negative"));
  }
  ABSL_ASSIGN_OR_RETURN(batch::FlowState state,
                        InputFlows(graph, interface, plan.batch, fixed.has_value()),
                        _.SetPrepend() << "cannot pad to a batch of " << plan.batch << ": ");
  for (const ir::Value* input : graph.Inputs()) {
    ABSL_ASSIGN_OR_RETURN(InputStaging staging, StagingOf(*input, state.Of(input), options));
    plan.inputs.push_back(std::move(staging));
  }
  for (const ir::SizeExpr& guard : interface.guards) {
    if (state.Evaluate(guard) != 0) continue;
    const ir::SizeNames names(graph, interface.inputs, NameJaggedSizes);
    return absl::InvalidArgumentError(absl::StrCat("cannot pad to a batch of ", plan.batch,
                                                   ", since the export needs ", names.Need(guard)));
  }
  if (plan.batch == 1) {  // No sample is ever added.
    plan.outputs.resize(graph.output_node().arguments().size());
    return plan;
  }
  if (!fixed) {  // As a number, the batch might equal another size by chance.
    state = InputFlows(graph, interface, batch::Extent::Symbol("the batch"), false).value_or(state);
  }
  const batch::Analysis analysis(graph, std::move(state), oracle, SparseRules());
  ABSL_ASSIGN_OR_RETURN(plan.outputs, OutputFlows(graph, analysis));
  return plan;
}

}  // namespace regraft::swap
