#ifndef REGRAFT_GRAPH_PASSES_DEAD_CODE_H_
#define REGRAFT_GRAPH_PASSES_DEAD_CODE_H_

#include "absl/container/flat_hash_set.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// Erases the nodes that the result does not depend on, whether through a value or through memory
// written in place. Inputs stay.
//
// So do assertions (calls with no output that write nothing), with one exception. `superseded` are
// nodes whose work something else now does. An assertion goes if all the data it tests comes from
// them and nothing else needs that data. Where the assertion itself stands does not count, since an
// export files a user's checks under other modules.
bool EliminateDeadCode(Graph& graph, const EffectsOracle& oracle,
                       const absl::flat_hash_set<const Node*>& superseded = {});

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_DEAD_CODE_H_
