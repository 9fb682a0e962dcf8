#ifndef REGRAFT_SWAP_PASSES_SWAP_MODULES_H_
#define REGRAFT_SWAP_PASSES_SWAP_MODULES_H_

#include <map>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

struct SwapLog {
  std::map<std::string, std::string>
      refusals;  // For a module's path, why a call of it stays traced.
  std::vector<std::string> warnings;
};

// Puts a call in place of each region that was traced in a module which `program`'s tree now has
// in callable form. Outer modules go first; where one cannot be bound, those inside it are tried.
bool SwapModules(Program& program, absl::Span<const ir::CallSignature> signatures,
                 const ir::EffectsOracle& oracle, SwapLog& log);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_SWAP_MODULES_H_
