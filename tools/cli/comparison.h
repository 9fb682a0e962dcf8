// What `compare` finds, and what it makes of that.

#ifndef REGRAFT_TOOLS_CLI_COMPARISON_H_
#define REGRAFT_TOOLS_CLI_COMPARISON_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "regraft/swap/verify/id_overlap.h"
#include "regraft/tools/cli/flags.h"
#include "regraft/tools/cli/score_agreement.h"

namespace regraft::cli {

// Outputs are by their names.
struct Comparison {
  int64_t requests = 0;
  int64_t top_k = 0;
  std::map<std::string, ScoreAgreement> scores;
  std::map<std::string, swap::Overlap> ids;
};

std::string ToText(const Comparison& comparison);
std::string ToJson(const Comparison& comparison);

// Fails if an output misses a threshold, if a threshold applies to nothing, or if one side lost a
// finite score.
absl::Status Judge(const Comparison& comparison, const CompareFlags& flags);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_COMPARISON_H_
