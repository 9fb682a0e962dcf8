#ifndef REGRAFT_SPARSE_EMBEDDING_DEFERRED_CHECKS_H_
#define REGRAFT_SPARSE_EMBEDDING_DEFERRED_CHECKS_H_

#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"

namespace regraft {

// While one of these lives, its thread's checks that would wait for a device are put off, so that a
// whole model waits only once.
class DeferredChecks {
 public:
  using Check = std::function<absl::Status()>;

  DeferredChecks() : outer_(std::exchange(current_, this)) {}
  DeferredChecks(const DeferredChecks&) = delete;
  DeferredChecks& operator=(const DeferredChecks&) = delete;
  ~DeferredChecks() { current_ = outer_; }

  // Puts `check` off if it can, and otherwise runs it now.
  static absl::Status Add(Check check) {
    if (!current_) return check();
    current_->checks_.push_back(std::move(check));
    return absl::OkStatus();
  }

  // Runs what was put off, and gives the first error.
  absl::Status Run() {
    absl::Status status;
    for (const Check& check : std::exchange(checks_, {})) status.Update(check());
    return status;
  }

 private:
  static inline thread_local DeferredChecks* current_ = nullptr;

  DeferredChecks* outer_;
  std::vector<Check> checks_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_DEFERRED_CHECKS_H_
