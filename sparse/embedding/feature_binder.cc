#include "regraft/sparse/embedding/feature_binder.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

namespace regraft {

absl::StatusOr<std::shared_ptr<const FeatureBinder::Binding>> FeatureBinder::Bind(
    const KeyList& keys) const {
  if (std::shared_ptr<const Binding> last = Last(); last && last->keys == keys) return last;

  ABSL_ASSIGN_OR_RETURN(std::vector<int64_t> positions, keys.LocateAll(features_));
  auto binding = std::make_shared<const Binding>(Binding{keys, std::move(positions)});
  const std::scoped_lock lock(mutex_);
  last_ = binding;
  return binding;
}

std::shared_ptr<const FeatureBinder::Binding> FeatureBinder::Last() const {
  const std::scoped_lock lock(mutex_);
  return last_;
}

}  // namespace regraft
