#include "regraft/swap/lowering/padding_plan.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/size_names.h"
#include "regraft/serialization/jagged_sizes.h"
#include "regraft/swap/lowering/batch_flow.h"
#include "regraft/swap/lowering/mark_placeholders.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {
namespace {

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

// A container's own layout comes before the marks: its lengths and offsets must stay true to its
// ids.
Kind KindOf(const ir::Value& input, const SpecLeaf& leaf, const FlowState& state) {
  if (leaf.field == JaggedField::kLengths) return Kind::kZeros;
  if (leaf.field == JaggedField::kOffsets) return Kind::kOffsets;
  const ir::SizeExpr size = FirstSize(input);
  if (!input.type().is_tensor() || input.type().sizes.empty()) return Kind::kAsItIs;
  if (leaf.is_per_id() || HasMark(input, kAllowPartial)) return Kind::kPartial;
  if (HasMark(input, kRequiresPadding)) return Kind::kOffsets;
  const bool is_batch = size.constant() ? state.is_static && size.constant() == state.batch : true;
  return is_batch ? Kind::kZeros : Kind::kAsItIs;
}

// Records the input's flow, and the value that padding gives to the symbol in its size.
absl::Status Enter(const ir::Value& input, const InputStaging& staging, bool is_jagged,
                   FlowState& state) {
  if (staging.kind != Kind::kZeros && staging.kind != Kind::kOffsets) return absl::OkStatus();
  const bool is_offsets = staging.kind == Kind::kOffsets;
  const int64_t padded = staging.keys * state.batch + (is_offsets ? 1 : 0);
  const ir::SizeExpr size = FirstSize(input);
  int64_t scaled = 0;
  if (const auto& linear = size.linear();
      linear && !size.constant() && !__builtin_sub_overflow(padded, linear->offset, &scaled)) {
    state.batch_symbols.try_emplace(linear->symbol,
                                    ir::FloorDivide(scaled, linear->scale).value_or(0));
  }
  if (staging.keys == 0 || state.Size(input, 0) != padded) {
    return absl::FailedPreconditionError(absl::StrCat(
        "cannot pad batches: '", staging.name, "' was exported with a first size that a batch of ",
        state.batch, " does not give"));
  }
  const Flow zeros = is_jagged ? Flow::Lengths(staging.keys) : Flow::Samples();
  state.flows[&input] = is_offsets ? Flow::Offsets(staging.keys) : zeros;
  return absl::OkStatus();
}

absl::StatusOr<InputStaging> StagingOf(const ir::Value& input, const SpecLeaf& leaf,
                                       const PadOptions& options, const FlowState& state) {
  if (leaf.field == JaggedField::kStrides || leaf.field == JaggedField::kInverseIndices) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot pad batches: '", input.name(),
                     "' belongs to features of variable stride; export them with a fixed stride"));
  }
  InputStaging staging{input.name(), KindOf(input, leaf, state), leaf.keys};
  if (staging.kind != Kind::kPartial) return staging;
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
  const std::vector<ir::Value*> inputs = graph.Inputs();
  const std::vector<SpecLeaf> leaves = SpecLeaves(interface.inputs);
  if (inputs.size() != leaves.size()) {
    return absl::InvalidArgumentError("the interface does not describe the graph's inputs");
  }
  FlowState state{.batch = plan.batch, .is_static = fixed.has_value()};
  for (size_t i = 0; i < inputs.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(InputStaging staging, StagingOf(*inputs[i], leaves[i], options, state));
    ABSL_RETURN_IF_ERROR(Enter(*inputs[i], staging, leaves[i].field.has_value(), state));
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
  ABSL_ASSIGN_OR_RETURN(plan.outputs, FollowBatch(graph, std::move(state), oracle));
  return plan;
}

}  // namespace regraft::swap
