#ifndef REGRAFT_SPARSE_EMBEDDING_FEATURE_BINDER_H_
#define REGRAFT_SPARSE_EMBEDDING_FEATURE_BINDER_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/sparse/key_list.h"

namespace regraft {

// Finds a fixed list of features among each request's keys. Thread-safe.
//
// Requests nearly always have the keys of the one before, so the last answer is kept. It is reused
// in constant time if they share their KeyList, and otherwise after comparing the names.
class FeatureBinder {
 public:
  struct Binding {
    KeyList keys;
    std::vector<int64_t> positions;  // Of each feature in `keys`.
  };

  explicit FeatureBinder(KeyList features) : features_(std::move(features)) {}

  const KeyList& features() const { return features_; }

  // Fails if a feature is missing from `keys` or is there twice.
  absl::StatusOr<std::shared_ptr<const Binding>> Bind(const KeyList& keys) const;

 private:
  std::shared_ptr<const Binding> Last() const;

  KeyList features_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Binding> last_;  // Guarded by `mutex_`.
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_FEATURE_BINDER_H_
