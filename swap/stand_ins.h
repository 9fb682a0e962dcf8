#ifndef REGRAFT_SWAP_STAND_INS_H_
#define REGRAFT_SWAP_STAND_INS_H_

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// The export's module tree as stand-ins: one for each module that has a weight or was traced.
absl::StatusOr<ModulePtr> BuildStandIns(const ExportedProgram& exported);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_STAND_INS_H_
