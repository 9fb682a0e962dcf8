#ifndef REGRAFT_SWAP_HAZARDS_H_
#define REGRAFT_SWAP_HAZARDS_H_

#include <optional>
#include <string>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"

// Warnings of a graph that runs, but may not score as its author expects.
namespace regraft::swap {

// One for each weight that the graph writes to. A write that only a later call would read is dead
// code, so ask before that is removed.
std::vector<std::string> WarnOfWrites(const ir::Graph& graph, const ir::AliasAnalysis& aliases);

// Of the first call that was traced in training mode, or that draws random numbers.
std::optional<std::string> WarnOfChance(const ir::Graph& graph);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_HAZARDS_H_
