#ifndef REGRAFT_GRAPH_BATCH_LONE_SAMPLE_H_
#define REGRAFT_GRAPH_BATCH_LONE_SAMPLE_H_

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::batch {

// The values that lose their batch axis to a `squeeze` when there is just one sample. Nothing if
// that might change more than their shapes, as it does in `x.squeeze().sum(1)`. `state` is that of
// an analysis for several samples.
std::optional<absl::flat_hash_set<const ir::Value*>> SqueezedForOneSample(const ir::Graph& graph,
                                                                          const FlowState& state);

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_LONE_SAMPLE_H_
