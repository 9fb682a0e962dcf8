#include "regraft/graph/regions/samples.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/ops/call.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/pairwise_dots_operator.h"
#include "regraft/graph/regions/site.h"

namespace regraft::regions {
namespace {

using batch::Flow;
using batch::FlowState;
using batch::Outcome;

// A region does not care how its operands came about, so their shapes are all that counts.
Flow FromShape(const ir::Value& value, const FlowState& state) {
  if (!value.type().is_tensor()) return Flow::Lost();
  const std::vector<ir::SizeExpr>& sizes = value.type().sizes;
  for (int64_t axis = 0; axis < std::ssize(sizes) && !IsConstant(value); ++axis) {
    if (state.is_static ? axis == 0 && state.Size(value, 0) == state.batch
                        : state.FollowsBatch(sizes[axis])) {
      return {.kind = Flow::Kind::kSamples,
              .axis = axis,
              .inner = state.Size(value, axis) / state.batch};
    }
  }
  return {};
}

std::optional<Outcome> OfOtherNodes(const ir::Node& node, const FlowState& state,
                                    const RowSources& sources) {
  const auto gives_scalar = [](const ir::Value* output) { return output->type().is_scalar(); };
  if (ops::Call(node).op() != ops::Op::kUnknown ||
      std::ranges::any_of(node.outputs(), gives_scalar))
    return std::nullopt;
  Outcome outcome;
  if (RowSourceOf(node, sources)) {
    for (const ir::Value* ids : node.argument(0).value()->producer().Operands())
      outcome.flows.push_back(state.Of(ids));
  } else if (node.Calls(kPairwiseDotsOperator)) {
    const Flow& vectors = state.Of(node.Operands()[0]);
    return vectors.axis == 0 ? Outcome{{vectors}}
                             : Outcome::Mixes("pairs samples with one another");
  } else {
    for (const ir::Value* output : node.outputs())
      outcome.flows.push_back(FromShape(*output, state));
  }
  return outcome;
}

}  // namespace

Samples::Samples(const ir::Graph& graph, const Batch& batch, const ir::EffectsOracle& effects,
                 const RowSources& sources) {
  if (batch.fixed == 1) return;
  const bool is_static = batch.multiples.empty();
  FlowState state{.batch = is_static ? batch.fixed : batch::Extent::Symbol("batch size"),
                  .is_static = is_static};
  for (const auto& [symbol, multiple] : batch.multiples) {
    state.batch_symbols[symbol] = state.batch * multiple;
    one_sample_.batch_symbols[symbol] = multiple;
  }
  analysis_.emplace(
      graph, std::move(state), effects,
      [&](const ir::Node& node, const FlowState& now) { return OfOtherNodes(node, now, sources); });
}

bool Samples::KeepsApart(const ir::Node& node) const {
  if (!analysis_) return true;
  const auto is_cut = [&](const ir::Value* output) {
    return output->users().empty() || LayoutOf(*output).value_or(Layout()).axis != Layout::kShared;
  };
  if (analysis_->BreakAt(node) || !std::ranges::all_of(node.outputs(), is_cut)) return false;
  // A slice of whole batches counts its start in samples.
  const ops::Call call(node);
  const ir::Value* self = call.operand("self");
  if (!self || !call.Is(ops::Op::kSlice, ops::Op::kNarrow)) return true;
  const Flow& flow = analysis_->Of(self);
  return call.Axis("dim", ops::Rank(*self)) != flow.axis || flow.outer == 1;
}

std::optional<Layout> Samples::LayoutOf(const ir::Value& value) const {
  if (!analysis_ || analysis_->Of(&value).kind == Flow::Kind::kFixed) return Layout();
  const Flow& flow = analysis_->Of(&value);
  if (flow.kind != Flow::Kind::kSamples || !flow.outer.constant()) return std::nullopt;
  return Layout{flow.axis, *flow.outer.constant()};
}

std::optional<tiles::Dims> Samples::SizesOf(const ir::Value& value) const {
  const std::optional<Layout> layout = LayoutOf(value);
  if (!layout) return std::nullopt;
  tiles::Dims sizes;
  for (const ir::SizeExpr& whole : value.type().sizes) {
    const std::optional<int64_t> size =
        std::ssize(sizes) == layout->axis
            ? (analysis_->state().Evaluate(whole) / analysis_->state().batch).constant()
            : whole.constant();
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

std::optional<int64_t> Samples::BatchAxisOf(const ir::Value& value) const {
  const std::optional<Layout> layout = LayoutOf(value);
  if (!layout) return std::nullopt;
  if (!analysis_) return layout->axis;
  const FlowState& state = analysis_->state();
  for (int64_t axis = 0; const ir::SizeExpr& size : value.type().sizes) {
    const bool fits =
        axis++ == layout->axis ? state.Evaluate(size) == state.batch : !state.FollowsBatch(size);
    if (!fits) return std::nullopt;
  }
  return layout->axis;
}

bool Samples::IsMultipleOfBatch(const ir::Value& value) const {
  const ir::Type& type = value.type();
  if (!analysis_ || type.kind != ir::Type::Kind::kInt || type.sizes.empty()) return false;
  const FlowState& state = analysis_->state();
  return state.Evaluate(type.sizes[0]) == one_sample_.Evaluate(type.sizes[0]) * state.batch;
}

}  // namespace regraft::regions
