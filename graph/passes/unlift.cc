#include "regraft/graph/passes/unlift.h"

#include <utility>

namespace regraft::ir {

bool Unlift(Graph& graph, const std::map<std::string, std::string>& lifted) {
  bool changed = false;
  for (Value* input : graph.Inputs()) {
    const auto weight = lifted.find(input->name());
    if (weight == lifted.end()) continue;
    if (!input->users().empty()) {
      NodeDef read{.kind = NodeKind::kAttribute,
                   .target = weight->second,
                   .outputs = {{weight->second, input->type()}},
                   .lowering_info = input->producer().lowering_info()};
      graph.ReplaceUses(*input, graph.InsertBefore(input->producer(), std::move(read)).output());
    }
    graph.Erase(input->producer());
    changed = true;
  }
  return changed;
}

}  // namespace regraft::ir
