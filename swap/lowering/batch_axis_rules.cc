#include "regraft/swap/lowering/batch_axis_rules.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "regraft/swap/lowering/axis_maps.h"
#include "regraft/swap/lowering/known_calls.h"

namespace regraft::swap {
namespace {

using Flows = std::optional<std::vector<Flow>>;
using Kind = Flow::Kind;
using Padding = Flow::Padding;

bool IsOneOf(const ir::Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, BaseName(node)) != names.end();
}

// Whether the argument `name` holds the only operand that padding changes.
bool OnlyChanged(const ir::Node& node, std::string_view name, const FlowState& state) {
  return std::ranges::all_of(node.arguments(), [&](const ir::NamedArgument& named) {
    bool unchanged = true;
    named.argument.ForEachItem(
        [&](const ir::Argument& item) { unchanged &= state.Of(item.value()).unchanged(); });
    return unchanged != (named.name == name);
  });
}

bool IsLengths(const Flow& flow) {
  return flow.kind == Kind::kSamples && flow.padding == Padding::kZeros && flow.inner == 1;
}

// In row-major order the entries are [before, batch, after]. That stays true in the new shape, so
// the batch survives if one axis holds all of it.
Flows Reshape(const ir::Node& node, const ir::Value& self, const FlowState& state) {
  Flow flow = state.Of(&self);
  if (flow.kind != Kind::kSamples) return std::nullopt;
  int64_t before = flow.outer;
  for (int64_t axis = 0; axis < flow.axis; ++axis) {
    if (__builtin_mul_overflow(before, state.Size(self, axis).value_or(0), &before)) return {};
  }
  for (int64_t axis = 0; axis < Rank(*node.output()) && before > 0; ++axis) {
    const int64_t size = state.Size(*node.output(), axis).value_or(0);
    if (size <= 0) break;
    if (size % before == 0 && size / before % state.batch == 0) {
      const Padding padding = flow.padding == Padding::kZeros ? flow.padding : Padding::kAnything;
      return {{{Kind::kSamples, axis, before, size / before / state.batch, padding}}};
    }
    if (before % size != 0) break;
    before /= size;
  }
  return std::nullopt;
}

// Whole batches end to end, or a first offset before the running totals of lengths.
Flows Join(const ir::Node& node, const FlowState& state) {
  const std::vector<ir::Value*> parts = node.Operands();
  Flow joined = state.Of(parts.back());
  if (joined.kind != Kind::kSamples ||
      AxisArgument(node, "dim", Rank(*parts.back())) != joined.axis) {
    return std::nullopt;
  }
  if (parts.size() == 2 && joined.padding == Padding::kLastRepeated &&
      state.Of(parts[0]).unchanged() && state.Size(*parts[0], joined.axis) == 1) {
    return {{{Kind::kOffsets, joined.axis, joined.outer}}};
  }
  joined.outer = 0;
  for (const ir::Value* part : parts) {
    const Flow flow = state.Of(part);
    if (flow.kind != Kind::kSamples || flow.axis != joined.axis || flow.inner != joined.inner) {
      return std::nullopt;
    }
    if (__builtin_add_overflow(joined.outer, flow.outer, &joined.outer)) return std::nullopt;
    if (flow.padding != Padding::kZeros) joined.padding = Padding::kAnything;
  }
  return {{joined}};
}

// Consecutive pieces, each of whole batches.
Flows Cut(const ir::Node& node, Flow flow, const FlowState& state) {
  const int64_t unit = state.batch * flow.inner;
  const ir::Argument& step = node.argument("step");
  const auto* start = node.argument("start").As<int64_t>();
  if (!(step.is_none() || step == ir::Argument(1)) || node.argument("start").value() ||
      (start && (*start < 0 || *start % unit != 0))) {
    return std::nullopt;
  }
  std::vector<Flow> pieces;
  for (const ir::Value* piece : node.outputs()) {
    const int64_t size = state.Size(*piece, flow.axis).value_or(0);
    if (size <= 0 || size % unit != 0) return std::nullopt;
    flow.outer = size / unit;
    pieces.push_back(flow);
  }
  return pieces;
}

// Operators with one `dim`, when that is the batch axis of `self`.
Flows AlongDim(const ir::Node& node, const ir::Value& self, const FlowState& state) {
  const Flow flow = state.Of(&self);
  const auto is_along = [&](int64_t fallback) {
    return AxisArgument(node, "dim", Rank(self), fallback) == flow.axis;
  };
  if (flow.kind == Kind::kSamples && is_along(0) &&
      IsOneOf(node, {"chunk", "narrow", "slice", "split", "split_with_sizes"})) {
    return Cut(node, flow, state);
  }
  if (IsLengths(flow) && BaseName(node) == "cumsum" && is_along(0)) {
    return {{{Kind::kSamples, flow.axis, flow.outer, 1, Padding::kLastRepeated}}};
  }
  if (flow.kind == Kind::kOffsets && BaseName(node) == "diff" && node.arguments().size() == 1 &&
      is_along(-1)) {
    return {{{Kind::kSamples, flow.axis, flow.outer, 1, Padding::kZeros}}};
  }
  const ir::Argument& dims = node.argument("dim");
  if (IsLengths(flow) && BaseName(node) == "sum" &&
      (dims.is_none() || dims == ir::Argument(ir::Argument::List{flow.axis}) ||
       dims == ir::Argument(ir::Argument::List{flow.axis - Rank(self)}))) {
    return {{Flow()}};
  }
  return std::nullopt;
}

// Operators that take ids, or rows for them, and their offsets.
Flows OverBags(const ir::Node& node, const FlowState& state) {
  std::vector<Flow> offsets;
  node.argument("offsets").ForEachItem(
      [&](const ir::Argument& item) { offsets.push_back(state.Of(item.value())); });
  if (offsets.size() != 1 || offsets[0].kind != Kind::kOffsets) return std::nullopt;
  if (BaseName(node) == "fbgemm.offsets_range") return {{Flow()}};
  const bool pools =
      IsTracedBag(node) && node.argument("include_last_offset") == ir::Argument(true);
  if (!pools && !IsOneOf(node, {"fbgemm.jagged_2d_to_dense", "fbgemm.jagged_to_padded_dense",
                                "fbgemm.jagged_to_padded_dense_forward"})) {
    return std::nullopt;
  }
  std::vector<Flow> flows(node.outputs().size(), {.kind = Kind::kLost});
  flows[0] = {.kind = Kind::kSamples, .outer = offsets[0].outer};
  return flows;
}

}  // namespace

Flows AlongBatchAxis(const ir::Node& node, const FlowState& state) {
  if (node.outputs().empty() || node.Operands().empty() || node.arguments()[0].name.empty()) {
    return std::nullopt;
  }
  const ir::Value* self = node.argument(0).value();
  if (self && IsReshape(node)) return Reshape(node, *self, state);
  if (IsOneOf(node, {"cat", "concat", "concatenate"})) return Join(node, state);
  if (self && OnlyChanged(node, "self", state)) return AlongDim(node, *self, state);
  if (OnlyChanged(node, "offsets", state)) return OverBags(node, state);
  if (BaseName(node) == "fbgemm.asynchronous_complete_cumsum" && self && Rank(*self) == 1 &&
      IsLengths(state.Of(self))) {
    return {{Flow::Offsets(state.Of(self).outer)}};
  }
  const Flow lengths = state.Of(node.argument("lengths").value());
  if (BaseName(node) == "fbgemm.permute_2D_sparse_data" && OnlyChanged(node, "lengths", state) &&
      IsLengths(lengths) && lengths.axis == 1) {
    std::vector<Flow> flows(node.outputs().size());
    flows[0] = lengths;
    return flows;
  }
  return std::nullopt;
}

bool IsReshape(const ir::Node& node) {
  return node.argument("dtype").is_none() &&
         IsOneOf(node, {"_unsafe_view", "flatten", "reshape", "squeeze", "unflatten", "view"});
}

}  // namespace regraft::swap
