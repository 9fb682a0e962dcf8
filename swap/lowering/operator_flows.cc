#include "regraft/swap/lowering/operator_flows.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "regraft/graph/passes/size_query.h"
#include "regraft/swap/lowering/axis_maps.h"
#include "regraft/swap/lowering/batch_axis_rules.h"
#include "regraft/swap/lowering/known_calls.h"

namespace regraft::swap {
namespace {

using Kind = Flow::Kind;

constexpr uint64_t kAllAxes = ~uint64_t{0};

uint64_t Bit(int64_t axis) { return uint64_t{1} << axis; }

// Whether the result is one number throughout, and owes at most its dtype to any tensor operand.
bool IsFill(const ir::Node& node) {
  static constexpr std::string_view kFills[] = {"empty",    "full",      "new_empty", "new_full",
                                                "new_ones", "new_zeros", "ones",      "zeros"};
  return absl::c_linear_search(kFills, BaseName(node));
}

// The operands that padding changes, but for batch sizes that only give the result its shape.
std::vector<const ir::Value*> ChangedOperands(const ir::Node& node, const FlowState& state) {
  std::vector<const ir::Value*> changed;
  for (const ir::NamedArgument& named : node.arguments()) {
    const std::string& name = named.name;
    if (name == "self" && IsFill(node)) continue;
    const bool is_shape =
        (name == "size" || name == "sizes" || name == "shape" || name == "repeats") &&
        node.target().starts_with("aten.");
    named.argument.ForEachItem([&](const ir::Argument& item) {
      const Flow flow = state.Of(item.value());
      if (!flow.unchanged() && !(is_shape && flow.kind == Kind::kSize)) {
        changed.push_back(item.value());
      }
    });
  }
  return changed;
}

// The result's axes along which the unchanged operands have slices that differ.
uint64_t VaryingAxes(const AxisMaps& maps, const FlowState& state) {
  uint64_t varying = 0;
  for (const auto& [operand, axes] : maps.operands) {
    const Flow flow = state.Of(operand);
    for (int64_t axis = 0; flow.unchanged() && axis < std::ssize(axes); ++axis) {
      const bool uniform =
          (flow.uniform_axes & Bit(axis)) != 0 || operand->type().sizes[axis].constant() == 1;
      if (axes[axis] != kMixed && !uniform) varying |= Bit(axes[axis]);
    }
  }
  return varying;
}

// Of a result that is computed from unchanged operands alone.
uint64_t UniformAxes(const ir::Node& node, const FlowState& state) {
  if (IsFill(node)) return kAllAxes;
  if (const ir::Value* self = node.argument(0).value(); self && IsReshape(node)) {
    const uint64_t axes = state.Of(self).uniform_axes;
    return axes == kAllAxes || self->type() == node.output()->type() ? axes : 0;
  }
  const std::optional<AxisMaps> maps = AxisMapsOf(node);
  if (!maps) return 0;
  uint64_t reached = BaseName(node) == "expand" || BaseName(node) == "repeat" ? kAllAxes : 0;
  for (const AxisMap& map : maps->operands) {
    for (const int64_t axis : map.axes) reached |= axis == kMixed ? 0 : Bit(axis);
  }
  return reached & ~VaryingAxes(*maps, state);
}

absl::StatusOr<Flow> Follow(const AxisMaps& maps, const std::vector<const ir::Value*>& changed,
                            const FlowState& state) {
  absl::flat_hash_map<const ir::Value*, int> unexplained_uses;
  for (const ir::Value* operand : changed) ++unexplained_uses[operand];
  std::optional<Flow> result;
  bool keeps_padding = maps.only_moves;
  for (const auto& [operand, axes] : maps.operands) {
    Flow flow = state.Of(operand);
    keeps_padding &= !flow.unchanged() && (!result || result->padding == flow.padding);
    if (!flow.has_axis()) continue;
    if (flow.axis >= std::ssize(axes) || axes[flow.axis] == kMixed) {
      return Refusal("works across the batch axis");
    }
    flow.axis = axes[flow.axis];
    if (result && !result->SameLayout(flow)) return Refusal("pairs samples with one another");
    result = flow;
    // Once, since a second use may be one that the rule does not list.
    if (--unexplained_uses[operand] <= 0) unexplained_uses.erase(operand);
  }
  if (!result || !unexplained_uses.empty()) {
    return Refusal("reads the batch size, or a whole batch, for each sample");
  }
  if ((VaryingAxes(maps, state) & Bit(result->axis)) != 0) {
    return Refusal("lines the batch axis up with an axis that is not the batch");
  }
  if (!keeps_padding) {
    if (result->kind == Kind::kOffsets) return Refusal("computes with offsets");
    result->padding = Flow::Padding::kAnything;
  }
  return *result;
}

Flow SizeQueryFlow(const ir::Node& node, const FlowState& state) {
  const ir::Value* tensor = node.argument(0).value();
  const Flow flow = state.Of(tensor);
  const bool other_axis = flow.has_axis() && node.Calls("aten.sym_size.int") &&
                          !node.argument("dim").is_none() &&
                          AxisArgument(node, "dim", Rank(*tensor)).value_or(flow.axis) != flow.axis;
  return {.kind = flow.unchanged() || other_axis ? Kind::kUnchanged : Kind::kSize};
}

}  // namespace

absl::StatusOr<std::vector<Flow>> OperatorFlows(const ir::Node& node, const FlowState& state) {
  const auto for_all = [&](const Flow& flow) { return std::vector(node.outputs().size(), flow); };
  // An assertion can make a padded run fail, but not answer wrongly.
  if (node.outputs().empty() && BaseName(node).starts_with("_assert")) return for_all({});
  if (ir::IsSizeQuery(node)) return for_all(SizeQueryFlow(node, state));

  const std::vector<const ir::Value*> changed = ChangedOperands(node, state);
  if (changed.empty()) {
    return for_all({.uniform_axes = node.outputs().size() == 1 ? UniformAxes(node, state) : 0});
  }
  const auto is_scalar = [](const ir::Value* value) { return value->type().is_scalar(); };
  if (!node.outputs().empty() && std::ranges::all_of(node.Operands(), is_scalar) &&
      std::ranges::all_of(node.outputs(), is_scalar)) {
    return for_all({.kind = Kind::kSize});
  }
  if (std::optional<std::vector<Flow>> flows = AlongBatchAxis(node, state)) {
    flows->resize(node.outputs().size(), {.kind = Kind::kLost});
    return *std::move(flows);
  }
  if (IsReshape(node)) return Refusal("breaks up the batch axis");
  if (IsTracedBag(node)) return Refusal("needs offsets with include_last_offset=True");
  const std::optional<AxisMaps> maps = AxisMapsOf(node);
  if (!maps) return Refusal("is not known to keep samples apart");
  ABSL_ASSIGN_OR_RETURN(const Flow flow, Follow(*maps, changed, state));
  return for_all(flow);
}

}  // namespace regraft::swap
