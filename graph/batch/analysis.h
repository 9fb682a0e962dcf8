#ifndef REGRAFT_GRAPH_BATCH_ANALYSIS_H_
#define REGRAFT_GRAPH_BATCH_ANALYSIS_H_

#include <functional>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::batch {

// Rules for what graph/ does not know: containers, modules, and operators from outside ATen. They
// are asked first, and give nothing for any other node.
using MoreRules = std::function<std::optional<Outcome>(const ir::Node&, const FlowState&)>;

// Follows the batch through a graph. It tells how each value holds the samples, and which nodes
// *break* the batch: may let one sample reach another's part, or are not known not to.
//
//   %h = linear(%x)        kSamples, apart
//   %m = mean(%h, dim=0)   a break: kFixed, not apart
//   %y = sub(%h, %m)       no break: kSamples, not apart
//
// After a break the analysis goes on from the results' shapes. So any run of nodes without one may
// be computed a few samples at a time, and a value that is apart is the same for a sample whatever
// batch it is in. Assertions are no breaks: they can fail a call, but change no value.
class Analysis {
 public:
  // `inputs` has the batch size, and the flows of the inputs that are not fixed.
  Analysis(const ir::Graph& graph, FlowState inputs, const ir::EffectsOracle& oracle,
           const MoreRules& more_rules = {});

  // A value that is written to has the flow that holds after the last write.
  const Flow& Of(const ir::Value* value) const { return state_.Of(value); }

  // Null unless the node is a break.
  const Break* BreakAt(const ir::Node& node) const;

  const FlowState& state() const { return state_; }

 private:
  FlowState state_;
  absl::flat_hash_map<const ir::Node*, Break> breaks_;
};

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_ANALYSIS_H_
