#ifndef REGRAFT_SWAP_LOST_WRITES_H_
#define REGRAFT_SWAP_LOST_WRITES_H_

#include "absl/status/status.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// Fails if the graph writes to a module's weight and then calls that module's placeholder. The
// placeholder does not read the weight, so the write would be lost. Ask before swapping.
absl::Status CheckNoLostWrites(const Program& program, const ir::AliasAnalysis& aliases);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOST_WRITES_H_
