#ifndef REGRAFT_GRAPH_RUNTIME_RUN_OPTIONS_H_
#define REGRAFT_GRAPH_RUNTIME_RUN_OPTIONS_H_

#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "regraft/graph/runtime/profile.h"

namespace regraft {

// The deadline and the cancellation are looked at between the steps of a graph and on each turn of
// a loop. A step that has begun runs to its end.
struct RunOptions {
  absl::Time deadline = absl::InfiniteFuture();  // After it, a call fails as kDeadlineExceeded.
  std::stop_token cancellation;                  // Once it is stopped, a call fails as kCancelled.
  Profile* profile = nullptr;                    // Gains the call's times, unless it is null.
};

// The rows that take the place of tables' own in a call. The graph only hands them on.
class RowUpdates;

// What one call of a model carries down to each step and module. Threads may share it.
class CallContext {
 public:
  CallContext() = default;
  explicit CallContext(RunOptions options) : options_(std::move(options)) {}

  const RunOptions& options() const { return options_; }

  // An error if the call should stop. Work that takes long should ask now and then.
  absl::Status CheckLive() const;

 private:
  friend class Executor;
  friend class Model;
  friend class RegionKernel;

  RunOptions options_;
  const RowUpdates* updates_ = nullptr;  // Null if there are none.
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_RUN_OPTIONS_H_
