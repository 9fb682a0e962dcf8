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

// One version of a model, with all that its requests need. Thread-safe.
class ServedModel {
 public:
  ServedModel(std::string name, std::string version, Model model, std::shared_ptr<RowStore> store,
              std::shared_ptr<Workers> workers, BatcherOptions options, absl::Duration max_inline);

  const std::string& name() const { return name_; }
  const std::string& version() const { return version_; }
  const Model& model() const { return model_; }
  const InputNames& inputs() const { return inputs_; }
  const absl::StatusOr<Metadata>& metadata() const { return metadata_; }
  Batcher& batcher() { return batcher_; }
  Shortcut& shortcut() { return shortcut_; }

  // Counts a bad id, and logs a fault that is not the request's, at most once a second.
  void NoteFailure(const absl::Status& status);

  VersionState State(bool is_served) const;

 private:
  const std::string name_;
  const std::string version_;
  const Model model_;
  const std::shared_ptr<RowStore> store_;  // May be null.
  const InputNames inputs_;
  const absl::StatusOr<Metadata> metadata_;
  std::map<std::string, std::atomic<int64_t>> refused_ids_;  // For every table, from the start.
  std::multimap<std::string, const std::atomic<int64_t>*> forgiven_ids_;
  OnceASecond failure_log_;
  Shortcut shortcut_;
  Batcher batcher_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_SERVED_MODEL_H_
