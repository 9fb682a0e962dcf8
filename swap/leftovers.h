#ifndef REGRAFT_SWAP_LEFTOVERS_H_
#define REGRAFT_SWAP_LEFTOVERS_H_

#include <map>
#include <set>
#include <string>

#include <optional>
#include "absl/status/status.h"
#include "regraft/graph/runtime/program.h"

// What must not be left in a graph when the passes are done.
namespace regraft::swap {

// A placeholder can never run. `refusals` says, by path, why a module was not swapped.
absl::Status CheckNoPlaceholders(const Program& program,
                                 const std::map<std::string, std::string>& refusals);

// A warning, if the graph has a call that was traced in training mode.
std::optional<std::string> WarnOfTraining(const ir::Graph& graph);

// Every weight that the graph reads must have data.
absl::Status CheckWeights(const Program& program, const std::set<std::string>& pickled);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LEFTOVERS_H_
