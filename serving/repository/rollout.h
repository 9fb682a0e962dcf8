#ifndef REGRAFT_SERVING_REPOSITORY_ROLLOUT_H_
#define REGRAFT_SERVING_REPOSITORY_ROLLOUT_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "regraft/serving/monitoring/metrics.h"
#include "regraft/serving/repository/delta_feed.h"
#include "regraft/serving/repository/folder.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/serving/repository/served_model.h"

namespace regraft::serving {

// Decides which version of one model to serve, by the rules of docs/server.md, and loads it. Not
// thread-safe.
class Rollout {
 public:
  // Files that are there when the server starts are not watched to stand still first.
  Rollout(std::shared_ptr<Workers> workers, Metrics& metrics, bool is_at_start)
      : workers_(std::move(workers)), metrics_(metrics), is_at_start_(is_at_start) {}

  // What should take over from the one that it gave last: another version, or the same after new
  // deltas. Null if nothing should.
  std::shared_ptr<ServedModel> Advance(const ModelFiles& files);

  // For each version that would be served if it loaded, why it does not. A model that has no
  // version has an entry under "".
  std::map<std::string, std::string> Refusals() const;

 private:
  struct Candidate;

  struct Refusal {
    std::string reason;
    std::string tried;  // The files' stamp then.
    absl::Time retry = absl::InfiniteFuture();
  };

  bool IsWorthTrying(const Candidate& candidate) const;
  std::shared_ptr<ServedModel> Try(const Candidate& candidate);
  absl::StatusOr<std::shared_ptr<ServedModel>> Load(const Candidate& candidate);
  absl::StatusOr<std::shared_ptr<RowStore>> StoreFor(const swap::LoadSettings& settings);
  void Refuse(const std::string& model, const std::string& version, const std::string& stamp,
              const absl::Status& cause);

  std::shared_ptr<Workers> workers_;
  Metrics& metrics_;
  bool is_at_start_;
  std::weak_ptr<ServedModel> served_;
  std::unique_ptr<DeltaFeed> deltas_;
  std::string served_version_;
  std::string served_stamp_;
  // At the last look: each version's stamp, and the config.
  std::map<std::string, std::string> last_stamps_;
  std::optional<std::string> last_config_;
  std::map<std::string, Refusal> refusals_;  // By version.
  // The next version shares the store, and so finds its cache warm.
  std::weak_ptr<RowStore> store_;
  swap::LoadSettings store_settings_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_ROLLOUT_H_
