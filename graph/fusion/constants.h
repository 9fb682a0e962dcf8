#ifndef REGRAFT_GRAPH_FUSION_CONSTANTS_H_
#define REGRAFT_GRAPH_FUSION_CONSTANTS_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// In the lowering info of a call that the executor runs once, when it is made.
inline constexpr std::string_view kAtLoad = "regraft.at_load";

// Whether the value is a weight, or is computed at load.
inline bool IsConstant(const Value& value) {
  return value.producer().kind() == NodeKind::kAttribute ||
         value.producer().lowering_info().contains(kAtLoad);
}

// Marks the deterministic calls that depend on weights alone. It leaves those whose results are
// large, are written to, or may reach the caller, who is free to change them.
bool FoldConstants(Graph& graph, const EffectsOracle& oracle,
                   absl::FunctionRef<bool(const Node&)> is_deterministic);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_FUSION_CONSTANTS_H_
