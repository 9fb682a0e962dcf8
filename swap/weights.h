#ifndef REGRAFT_SWAP_WEIGHTS_H_
#define REGRAFT_SWAP_WEIGHTS_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft::swap {

// What supplying weights means for an export's stored answers.
struct SuppliedWeights {
  bool filled_in = false;        // Some had no data, so it is unknown whether they are the same.
  bool outdate_answers = false;  // Some differ from the archive's, and there are such answers.
};

// Replaces weights by those of the same name and shape in a safetensors file. Names that the export
// lacks only earn a warning, so that a whole checkpoint can be given.
//
// A weight that is tied to a replaced one, or is a view of it, follows it. It is an error if it
// cannot, or if the file gives it other values. So is changing a weight that the graph reads only
// through one of the `constants`.
absl::StatusOr<SuppliedWeights> SupplyWeights(const SharedBytes& file, const std::string& path,
                                              const std::set<std::string>& constants,
                                              ExportedProgram& exported);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_WEIGHTS_H_
