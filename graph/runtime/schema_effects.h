#ifndef REGRAFT_GRAPH_RUNTIME_SCHEMA_EFFECTS_H_
#define REGRAFT_GRAPH_RUNTIME_SCHEMA_EFFECTS_H_

#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/extensions.h"

namespace regraft {

// Reads the effects of calls from libtorch's schemas, and knows what those leave out. An operator
// that the dispatcher lacks has none.
ir::EffectsOracle SchemaEffects(Extensions extensions);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_SCHEMA_EFFECTS_H_
