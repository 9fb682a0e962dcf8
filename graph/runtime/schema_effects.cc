#include "regraft/graph/runtime/schema_effects.h"

#include <utility>

#include "regraft/graph/operators/find_operator.h"
#include "regraft/graph/operators/parameters.h"
#include "regraft/graph/ops/effects.h"

namespace regraft {

ir::EffectsOracle SchemaEffects(Extensions extensions) {
  return [extensions = std::move(extensions)](const ir::Node& node) {
    ir::Effects effects;
    const std::optional<c10::OperatorHandle> op = FindOperator(node.target(), extensions);
    if (!op) return effects;
    const c10::FunctionSchema& schema = op->schema();
    const bool hides_views = ops::HidesViews(node);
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
