#ifndef REGRAFT_SWAP_MISSING_WEIGHTS_H_
#define REGRAFT_SWAP_MISSING_WEIGHTS_H_

#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// Fails if the graph reads a weight that has no data: one that was exported on meta, or one of the
// `pickled`, which are never loaded.
absl::Status CheckNoMissingWeights(const Program& program, const std::set<std::string>& pickled);

// Gives zeros to each weight that the export needs and has no data for, and lists their names. The
// zeros take no memory, however large the table.
absl::StatusOr<std::vector<std::string>> ZeroMissingWeights(ExportedProgram& exported);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_MISSING_WEIGHTS_H_
