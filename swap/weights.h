#ifndef REGRAFT_SWAP_WEIGHTS_H_
#define REGRAFT_SWAP_WEIGHTS_H_

#include <map>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "regraft/graph/runtime/program.h"

// Where a model's weights come from, and where they live.
namespace regraft::swap {

// Replaces weights by those of the same name and shape in a safetensors file. Names that the export
// lacks only earn a warning, so that a whole checkpoint can be given.
absl::Status SupplyWeights(const std::string& path, ExportedProgram& exported);

// Copies the weights into one block of huge pages. Those that shared memory still do.
absl::Status MakeResident(std::map<std::string, at::Tensor>& weights);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_WEIGHTS_H_
