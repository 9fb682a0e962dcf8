#ifndef REGRAFT_SERVING_REPOSITORY_TAKEOVER_H_
#define REGRAFT_SERVING_REPOSITORY_TAKEOVER_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "regraft/serving/repository/served_model.h"

// What to tell of a version that has loaded, before it takes the traffic.
namespace regraft::serving {

void WarnOfStrayConfigs(const ServedModel& served, const std::filesystem::path& model,
                        const std::filesystem::path& config);

// The keys and widths of its keyed inputs and outputs.
std::map<std::string, std::string> KeysOf(const ServedModel& served);

// Warns of any that changed. It refuses the same keys in another order, since clients read that
// once, and nothing in their requests would show the mistake.
absl::Status CheckKeys(const std::map<std::string, std::string>& before, const ServedModel& next,
                       bool may_reorder);

// Warns if `next` is the same export with fewer deltas.
void WarnOfOlderRows(const ServedModel& before, const ServedModel& next);

// Those of the model's warnings that come after the first `known`.
void LogWarnings(const ServedModel& served, size_t known = 0);

void LogLoad(ServedModel& served, const std::string& checksums, absl::Duration time);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_TAKEOVER_H_
