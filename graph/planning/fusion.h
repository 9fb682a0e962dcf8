#ifndef REGRAFT_GRAPH_PLANNING_FUSION_H_
#define REGRAFT_GRAPH_PLANNING_FUSION_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/call_site.h"
#include "regraft/graph/operators/kernel.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/planning/budget.h"
#include "regraft/graph/runtime/dense_options.h"
#include "regraft/graph/runtime/extensions.h"

// What a row of the planning table is made of. docs/extending.md adds one.
namespace regraft {

// What the passes share while a graph and its subgraphs are planned.
struct Planning {
  ir::EffectsOracle effects;  // Those of fused operators too.
  Extensions extensions;
  c10::Device device = c10::kCPU;
  std::vector<std::string> disabled_passes;
  DenseOptions dense;
  const Module* root = nullptr;  // Holds the modules that the graph calls. May be null.
  // Both count private memory, where weights are mapped and shared.
  Budget folded_elements{1 << 27};
  Budget packed_floats{1 << 28};
  // Runs the table on a subgraph, and says whether that changed it.
  std::function<absl::StatusOr<bool>(ir::Graph&)> plan;
};

// An operator that only planning makes. Calls of it are never stored, so it may change freely.
struct FusedOperator {
  std::string_view name;
  ir::Effects (*effects)(const ir::Node& call);
  // The graph's types come from a file, so the kernel must check the tensors themselves.
  absl::StatusOr<Kernel> (*bind)(CallSite& site);
  // Whether the kernel stands for many nodes, and names them itself in its errors and in the
  // profile.
  bool speaks_for_itself = false;
  // Then a fault in its subgraph fails the load, and not just the calls that reach it.
  bool always_runs_body = false;
};

struct Fusion {
  enum class For {
    kCpu,
    kAnyDevice,
    kOtherDevices,  // Needed there, so it cannot be disabled. Subgraphs stay on the host.
  };

  std::string_view name;  // The pass's, by which users disable it.
  // Says whether it changed the graph.
  std::function<absl::StatusOr<bool>(ir::Graph&, Planning&)> pass;
  FusedOperator makes = {};  // Empty if the pass brings no operator of its own.
  For device = For::kCpu;
};

using FusionTable = absl::Span<const Fusion>;

// Null if no row makes an operator of that name.
const FusedOperator* FindFusedOperator(FusionTable fusions, std::string_view name);

// Effects for the rows: a new tensor, or one that may be, or is written into, the first argument.
ir::Effects GivesNewTensors(const ir::Node& call);
ir::Effects ViewsFirstArgument(const ir::Node& call);
ir::Effects WritesFirstArgument(const ir::Node& call);

// Puts a call of `op` in the place of `node`, which has one result, and erases that. Whatever only
// `node` needed is left for EliminateDeadCode. An earlier AliasAnalysis takes the new result for
// one that nothing writes to, so go from the last node to the first if a match may read another's.
void ReplaceWithFused(ir::Graph& graph, ir::Node& node, std::string_view op,
                      std::vector<ir::NamedArgument> arguments);

inline bool IsFloatTensor(const ir::Value& value) {
  return value.type().is_tensor() && value.type().dtype == "float32";
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSION_H_
