#ifndef REGRAFT_SWAP_UNSWAPPED_PLACEHOLDERS_H_
#define REGRAFT_SWAP_UNSWAPPED_PLACEHOLDERS_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// Fails if swapping has left a placeholder in the graph or in a subgraph, since one can never run.
// The error names its module and the reason. `refusals` says, by path, why a module was not
// swapped.
absl::Status CheckNoPlaceholders(const Program& program,
                                 const std::map<std::string, std::string>& refusals);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_UNSWAPPED_PLACEHOLDERS_H_
