#ifndef REGRAFT_SERVING_REPOSITORY_DELTA_FEED_H_
#define REGRAFT_SERVING_REPOSITORY_DELTA_FEED_H_

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "regraft/serving/monitoring/metrics.h"
#include "regraft/serving/repository/folder.h"
#include "regraft/serving/repository/served_model.h"
#include "regraft/swap/verify/verify_options.h"

namespace regraft::serving {

// Takes the deltas of one version from its folder, by the rules of docs/server.md. Not thread-safe.
class DeltaFeed {
 public:
  DeltaFeed(VersionFiles files, swap::VerifyOptions verify, Metrics& metrics)
      : files_(std::move(files)), verify_(verify), metrics_(metrics) {}

  // `served` with the deltas that are due, or null if none are. At the first look, all are.
  std::shared_ptr<ServedModel> Advance(ServedModel& served);

 private:
  using Stamps = std::map<std::string, std::string>;  // By name.

  struct Refusal {
    std::string file;  // Its name and its stamp.
    std::string reason;
    absl::Time retry;
  };

  std::filesystem::path PathOf(const std::string& name) const { return files_.deltas / name; }

  void WarnOnce(const ServedModel& served, const std::string& message);
  bool HasLostHistory(const Stamps& stamps) const;
  size_t CountFolded(absl::Span<const std::string> names, const Model& model) const;
  std::optional<Model> Take(const ServedModel& served, const Model& model, const std::string& name,
                            const std::string& stamp);

  VersionFiles files_;
  swap::VerifyOptions verify_;
  Metrics& metrics_;
  std::optional<Stamps> seen_;  // At the last look.
  Stamps taken_;
  std::string folded_;  // The last name that was passed over.
  std::string last_;    // The last that was passed over or taken.
  Refusal refusal_;
  std::string warning_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_DELTA_FEED_H_
