#include "regraft/graph/runtime/run_options.h"

#include "absl/time/clock.h"

namespace regraft {

absl::Status CallContext::CheckLive() const {
  if (options_.cancellation.stop_requested()) return absl::CancelledError("the call was cancelled");
  if (options_.deadline == absl::InfiniteFuture() || absl::Now() < options_.deadline) {
    return absl::OkStatus();
  }
  return absl::DeadlineExceededError(
      "the call has passed its deadline; allow more time, or send a smaller request");
}

}  // namespace regraft
