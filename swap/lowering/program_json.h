#ifndef REGRAFT_SWAP_LOWERING_PROGRAM_JSON_H_
#define REGRAFT_SWAP_LOWERING_PROGRAM_JSON_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"

namespace regraft {

// The program's graph JSON, with the weights that its graph reads and those of each called module.
absl::StatusOr<std::string> ToGraphJson(const Program& program);

}  // namespace regraft

#endif  // REGRAFT_SWAP_LOWERING_PROGRAM_JSON_H_
