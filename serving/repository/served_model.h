#ifndef REGRAFT_SERVING_REPOSITORY_SERVED_MODEL_H_
#define REGRAFT_SERVING_REPOSITORY_SERVED_MODEL_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "regraft/serving/batching/batcher.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/serving/monitoring/metrics.h"
#include "regraft/serving/protocol/input_names.h"
#include "regraft/serving/protocol/metadata.h"
#include "regraft/serving/repository/shortcut.h"
#include "regraft/swap/model.h"

namespace regraft::serving {

// One version of a model between two deltas, with all that its requests need. Thread-safe.
class ServedModel {
 public:
  // What stays the same from one delta to the next.
  struct Setting {
    std::string name;
    std::string version;
    std::shared_ptr<RowStore> store;  // May be null.
    std::shared_ptr<Workers> workers;
    BatcherOptions batching;
    absl::Duration max_inline;
    uint64_t max_overlay_bytes = 0;
  };

  ServedModel(Setting setting, Model model);

  // The same version after some deltas. It goes on with this one's counts.
  std::shared_ptr<ServedModel> Succeed(Model model);
  bool has_successor() const { return has_successor_; }

  const std::string& name() const { return setting_.name; }
  const std::string& version() const { return setting_.version; }
  const Model& model() const { return model_; }
  const InputNames& inputs() const { return inputs_; }
  const absl::StatusOr<Metadata>& metadata() const { return metadata_; }
  Batcher& batcher() { return batcher_; }
  Shortcut& shortcut() { return shortcut_; }

  // Counts a bad id, and logs a fault that is not the request's, at most once a second.
  void NoteFailure(const absl::Status& status);

  // For the metrics: when the newest file that it has was written, and how many deltas it lacks.
  void NoteWritten(absl::Time time) { written_ = absl::ToUnixMicros(time); }
  void NoteWaiting(int64_t deltas) { waiting_ = deltas; }

  VersionState State(bool is_served) const;

 private:
  using Counts = std::map<std::string, std::atomic<int64_t>>;

  const Setting setting_;
  const Model model_;
  const InputNames inputs_;
  const absl::StatusOr<Metadata> metadata_;
  std::shared_ptr<Counts> refused_ids_ =
      std::make_shared<Counts>();  // Has every table from the start.
  std::multimap<std::string, const std::atomic<int64_t>*> forgiven_ids_;
  std::atomic<int64_t> written_ = 0;
  std::atomic<int64_t> waiting_ = 0;
  std::atomic<bool> has_successor_ = false;
  OnceASecond failure_log_;
  Shortcut shortcut_;
  Batcher batcher_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_SERVED_MODEL_H_
