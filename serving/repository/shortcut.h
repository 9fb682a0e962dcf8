#ifndef REGRAFT_SERVING_REPOSITORY_SHORTCUT_H_
#define REGRAFT_SERVING_REPOSITORY_SHORTCUT_H_

#include <atomic>
#include <cstddef>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "regraft/swap/model.h"

namespace regraft::serving {

// Lets an idle server run a request on the thread that read it. Waking a worker, and then that
// thread again, takes longer than a small model does. Thread-safe.
//
// That thread has other connections, so this is only for requests of a size that was quick before,
// and a run that is not is given up.
class Shortcut {
 public:
  // What counts as quick. With 0, nothing does.
  explicit Shortcut(absl::Duration limit) : limit_(limit) {}

  // Tells how long a request took that had the server to itself.
  void Learn(size_t bytes, absl::Duration time);

  // Nothing if the request must go to a worker.
  std::optional<absl::StatusOr<Value>> TryRun(const Model& model, const Arguments& request,
                                              size_t bytes, RunOptions options);

 private:
  const absl::Duration limit_;
  std::atomic<size_t> quick_bytes_ = 0;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_REPOSITORY_SHORTCUT_H_
