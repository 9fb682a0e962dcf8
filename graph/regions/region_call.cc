#include <utility>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/layer_precision.h"
#include "regraft/graph/regions/regions.h"
#include "regraft/graph/tiles/optimize.h"

namespace regraft::regions {
namespace {

std::optional<tiles::Dims> FixedSizes(const ir::Value& value) {
  tiles::Dims sizes;
  for (const ir::SizeExpr& size : value.type().sizes) {
    if (!size.constant()) return std::nullopt;
    sizes.push_back(*size.constant());
  }
  return sizes;
}

}  // namespace

std::optional<RegionCall::Lowered> RegionCall::Lower(const Constants& constants,
                                                     const RowSources& sources) const {
  const ir::Graph& body = *node_.Subgraphs()[0];
  absl::flat_hash_map<const ir::Value*, size_t> indices;
  for (const ir::Value* input : body.Inputs()) indices.emplace(input, indices.size());

  Lowered lowered;
  const bool is_batched = node_.argument("is_batched") == ir::Argument(true);
  const auto bring_in = [&](const ir::Value& input, tiles::Dims sizes,
                            tiles::Builder& builder) -> std::optional<tiles::View> {
    if (!indices.contains(&input)) return std::nullopt;
    const size_t index = indices.at(&input);
    if (IsConstant(input)) return constants(index, std::move(sizes), builder);
    const Port& port = lowered.inputs.emplace_back(index, *ElementOf(input.type()), sizes,
                                                   LayoutOf("operand_layouts", index));
    return builder.Input(std::move(sizes), port.element,
                         is_batched && port.layout.axis == Layout::kShared);
  };
  const Lowering::Surroundings surroundings{FixedSizes, bring_in, sources};
  Lowering lowering(surroundings);
  if (!lowering.LowerAll(body)) return std::nullopt;
  for (size_t index = 0; const ir::Value* result : body.output_node().Operands()) {
    lowered.outputs.push_back(
        {index, kernels::Element::kFloat, *FixedSizes(*result), LayoutOf("result_layouts", index)});
    ++index;
  }

  lowered.program = std::move(lowering.builder().program());
  lowered.program.is_batched = is_batched;
  if (!lowered.program.IsInBounds()) return std::nullopt;
  const DenseOptions dense{static_cast<Precision>(*node_.argument("precision").As<int64_t>()),
                           Strings("fp32_modules")};
  for (tiles::Step& step : lowered.program.steps) {
    tiles::Layer* layer = step.As<tiles::Layer>();
    if (!layer) continue;
    const tiles::Dims& sizes = layer->weights.sizes;
    layer->precision = LayerPrecision(dense, step.origin.module_path, sizes[0], sizes[1]);
  }
  tiles::OptimizeLayers(lowered.program, disabled_passes());
  return lowered;
}

std::vector<std::string> RegionCall::Strings(std::string_view list) const {
  std::vector<std::string> strings;
  for (const ir::Argument& item : *node_.argument(list).As<ir::Argument::List>())
    strings.push_back(*item.As<std::string>());
  return strings;
}

// A list has an axis and an outer size for each tensor.
Layout RegionCall::LayoutOf(std::string_view list, size_t index) const {
  const ir::Argument::List& numbers = *node_.argument(list).As<ir::Argument::List>();
  return {*numbers[2 * index].As<int64_t>(), *numbers[2 * index + 1].As<int64_t>()};
}

}  // namespace regraft::regions
