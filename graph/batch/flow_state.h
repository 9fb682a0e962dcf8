#ifndef REGRAFT_GRAPH_BATCH_FLOW_STATE_H_
#define REGRAFT_GRAPH_BATCH_FLOW_STATE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "regraft/graph/batch/extent.h"
#include "regraft/graph/batch/flow.h"
#include "regraft/graph/ir/graph.h"

// What the rules are given, and what they answer.
namespace regraft::batch {

// What is known when the analysis has come to some node.
struct FlowState {
  // Null, which a constant argument gives, is fixed.
  const Flow& Of(const ir::Value* value) const;

  // Unknown if there is no such axis.
  Extent Size(const ir::Value& value, int64_t axis) const;
  Extent Evaluate(const ir::SizeExpr& size) const;
  bool FollowsBatch(const ir::SizeExpr& size) const;

  Extent batch;              // A symbol of its own, or a number.
  bool is_static = false;    // The export fixed the batch, so any constant size may be it.
  bool has_several = false;  // The batch is known not to be 1.
  absl::flat_hash_map<std::string, Extent> batch_symbols;  // The graph's, in terms of `batch`.
  absl::flat_hash_map<const ir::Value*, Flow> flows;
  absl::flat_hash_set<const ir::Value*> written;  // By any node, even a later one.
};

// Why a node may not keep samples apart.
struct Break {
  std::string_view why;  // Completes "the node ...".
  // Whether it mixes only ids, so that adding empty samples changes nothing for the others.
  bool ignores_empty_samples = false;
};

// What one node does.
struct Outcome {
  static Outcome Mixes(std::string_view why) { return {.broken = Break{why}}; }
  static Outcome MixesIds(std::vector<Flow> flows, std::string_view why) {
    return {std::move(flows), Break{why, true}};
  }

  std::vector<Flow> flows;  // For its first results. Any others are lost.
  std::optional<Break> broken;
};

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_FLOW_STATE_H_
