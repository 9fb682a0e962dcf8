#ifndef REGRAFT_SWAP_LEFTOVERS_H_
#define REGRAFT_SWAP_LEFTOVERS_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"

// What must not be in a graph that is to run.
namespace regraft::swap {

// A placeholder can never run. `refusals` says, by path, why a module was not swapped.
absl::Status CheckNoPlaceholders(const Program& program,
                                 const std::map<std::string, std::string>& refusals);

// A placeholder does not read its module's weights, so a write to one before it would be lost.
absl::Status CheckNoLostWrites(const Program& program, const ir::EffectsOracle& oracle);

// Every weight that the graph reads must have data.
absl::Status CheckWeights(const Program& program, const std::set<std::string>& pickled);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LEFTOVERS_H_
