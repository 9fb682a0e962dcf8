#ifndef REGRAFT_GRAPH_BATCH_ASSERTIONS_H_
#define REGRAFT_GRAPH_BATCH_ASSERTIONS_H_

#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::batch {

// The first assertion that a batch might pass though a part of it would fail. Null if there is
// none.
//
//   assert ids.max() < 100     holds for each part
//   assert x.sum() > 0         need not
const ir::Node* FindAssertionOnTheWholeBatch(const ir::Graph& graph, const FlowState& state);

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_ASSERTIONS_H_
