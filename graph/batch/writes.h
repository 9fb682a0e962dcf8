#ifndef REGRAFT_GRAPH_BATCH_WRITES_H_
#define REGRAFT_GRAPH_BATCH_WRITES_H_

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::batch {

// Keeps the flows of values true when a node writes to memory that they share.
class WriteTracker {
 public:
  // `state` must outlive this.
  WriteTracker(const ir::Graph& graph, const ir::EffectsOracle& oracle, FlowState& state)
      : aliases_(graph, oracle), state_(state) {}

  // Takes each node in order, once its results have their flows. Its write may make it a break.
  void Visit(const ir::Node& node, std::optional<Break>& broken);

 private:
  using Values = std::vector<const ir::Value*>;

  // The values that share some memory. Each list is emptied when it is acted on, which keeps a long
  // run of writes linear.
  struct Sharers {
    Values unwritten;  // What is known of their contents still holds.
    Values apart;
    Values fixed;
    bool repeats_for_samples = false;  // One of them is expanded, and has a batch axis.
  };

  bool MayBeExpanded(const ir::Node& node) const;
  bool TakeSamples(const ir::Value& target, const Flow& written, Sharers& sharers);

  const ir::AliasAnalysis aliases_;
  FlowState& state_;
  absl::flat_hash_map<ir::AliasAnalysis::Group, Sharers> sharers_;
  absl::flat_hash_set<const ir::Value*>
      expanded_;  // Several of their entries may be one in memory.
};

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_WRITES_H_
