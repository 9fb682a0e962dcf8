#ifndef REGRAFT_SERVING_REPOSITORY_TAKEOVER_H_
#define REGRAFT_SERVING_REPOSITORY_TAKEOVER_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "regraft/serving/repository/served_model.h"

// What to tell of a version that has loaded, before it takes the traffic.
namespace regraft::serving {

void Warn(const ServedModel& served, const std::string& message);

void WarnOfStrayConfigs(const ServedModel& served, const std::filesystem::path& model,
                        const std::filesystem::path& config);

// Warns of keys and widths that changed. It refuses the same keys in another order, since clients
// read that once, and nothing in their requests would show the mistake.
absl::Status CheckKeys(const ServedModel& before, const ServedModel& next, bool may_reorder);

// Warns if `next` is the same export with fewer deltas.
void WarnOfOlderRows(const ServedModel& before, const ServedModel& next);

// Those of the model's warnings that come after the first `known`.
void LogWarnings(const ServedModel& served, size_t known = 0);

void LogLoad(ServedModel& served, const std::string& checksums, absl::Duration time);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_TAKEOVER_H_
