#include "regraft/graph/runtime/schema_effects.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "regraft/graph/runtime/find_operator.h"

namespace regraft {
namespace {

// These may return a view of an argument, though their schemas do not say so.
constexpr std::string_view kUndeclaredViews[] = {"aten::_unsafe_view",
                                                 "aten::alpha_dropout",
                                                 "aten::atleast_1d",
                                                 "aten::atleast_2d",
                                                 "aten::atleast_3d",
                                                 "aten::broadcast_tensors",
                                                 "aten::cartesian_prod",
                                                 "aten::conj_physical",
                                                 "aten::data",
                                                 "aten::dequantize",
                                                 "aten::diff",
                                                 "aten::dropout",
                                                 "aten::einsum",
                                                 "aten::feature_alpha_dropout",
                                                 "aten::feature_dropout",
                                                 "aten::flatten_dense_tensors",
                                                 "aten::lift",
                                                 "aten::meshgrid",
                                                 "aten::sum_to_size",
                                                 "aten::to_dense",
                                                 "aten::type_as",
                                                 "aten::unsafe_chunk",
                                                 "aten::unsafe_split",
                                                 "aten::unsafe_split_with_sizes"};

}  // namespace

ir::EffectsOracle SchemaEffects(Extensions extensions) {
  return [extensions = std::move(extensions)](const ir::Node& node) {
    ir::Effects effects;
    const std::optional<c10::OperatorHandle> op = FindOperator(node.target(), extensions);
    if (!op) return effects;
    const c10::FunctionSchema& schema = op->schema();
    const bool hides_views = absl::c_linear_search(kUndeclaredViews, schema.name());
    for (size_t i = 0; i < node.arguments().size(); ++i) {
      const std::optional<size_t> position = ParameterOf(node, i, schema);
      if (!position) continue;
      const c10::Argument& parameter = schema.arguments()[*position];
      node.argument(i).ForEachItem([&](const ir::Argument& item) {
        if (!item.value()) return;
        if (parameter.alias_info() || hides_views) effects.viewed.push_back(item.value());
        if (WritesTo(node, schema, parameter)) effects.written.push_back(item.value());
      });
    }
    return effects;
  };
}

}  // namespace regraft
