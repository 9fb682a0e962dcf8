#ifndef REGRAFT_SERVING_REPOSITORY_REPOSITORY_H_
#define REGRAFT_SERVING_REPOSITORY_REPOSITORY_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/serving/monitoring/metrics.h"
#include "regraft/serving/repository/folder.h"
#include "regraft/serving/repository/rollout.h"
#include "regraft/serving/repository/served_model.h"

namespace regraft::serving {

// The models of a folder, each at the version that is served. Thread-safe, but only one thread may
// call Scan.
class Repository {
 public:
  struct Entry {
    std::string_view state() const { return refusal.empty() ? "READY" : "UNAVAILABLE"; }

    std::string model;
    std::string version;
    std::string refusal;  // Empty for the version that is served.
  };

  // Finds the models, and loads none. `metrics` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Repository>> Open(ModelSource source,
                                                          std::shared_ptr<Workers> workers,
                                                          Metrics& metrics);

  // Waits until nobody holds a model.
  ~Repository();

  // Loads what is new, and frees what has drained. Fails only if a single file has never loaded.
  absl::Status Scan();

  // Whether every model has been tried, and one is served.
  bool is_ready() const;

  // Any version that is served will do if none is named. A holder keeps it loaded. Fails as
  // kUnavailable for a model that is there but not loaded.
  absl::StatusOr<std::shared_ptr<ServedModel>> Find(std::string_view name,
                                                    std::string_view version) const;
  bool Has(std::string_view name) const;

  std::vector<Entry> Index() const;
  std::vector<VersionState> States() const;

 private:
  // What other threads see of a model.
  struct Listing {
    std::shared_ptr<ServedModel> served;
    std::map<std::string, std::string> refusals;
  };

  struct Watched {
    Rollout rollout;
    int absences = 0;  // Scans in a row.
  };

  Repository(ModelSource source, bool is_folder, std::shared_ptr<Workers> workers,
             Metrics& metrics);

  // Also lists those that are new as not loaded.
  absl::StatusOr<std::vector<ModelFiles>> Discover();
  void Update(const ModelFiles& files);
  void RemoveAbsent();
  void FreeDrained();
  void WarnOnce(const std::string& message);

  const ModelSource source_;
  const bool is_folder_;
  const std::shared_ptr<Workers> workers_;
  Metrics& metrics_;

  // Only for Scan.
  std::map<std::string, Watched> watched_;
  std::string last_warning_;

  mutable std::mutex mutex_;
  bool has_scanned_ = false;
  std::map<std::string, Listing, std::less<>> listings_;
  // Held until their requests end, so that no request's thread has the work of freeing one.
  std::vector<std::shared_ptr<ServedModel>> draining_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_REPOSITORY_H_
