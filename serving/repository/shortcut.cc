#include "regraft/serving/repository/shortcut.h"

#include <algorithm>
#include <utility>

#include "ATen/Parallel.h"
#include "absl/time/clock.h"

namespace regraft::serving {

void Shortcut::Learn(size_t bytes, absl::Duration time) {
  const size_t known = quick_bytes_;
  quick_bytes_ = time < limit_ ? std::max(known, 2 * bytes) : std::min(known, bytes / 2);
}

std::optional<absl::StatusOr<Value>> Shortcut::TryRun(const Model& model, const Arguments& request,
                                                      size_t bytes, RunOptions options) {
  if (bytes >= quick_bytes_) return std::nullopt;
  if (thread_local bool is_set_up = false; !std::exchange(is_set_up, true)) at::init_num_threads();
  options.deadline = std::min(options.deadline, absl::Now() + limit_);
  absl::StatusOr<Value> answer = model.Run(request, options);
  if (!absl::IsDeadlineExceeded(answer.status())) return answer;
  Learn(bytes, limit_);
  return std::nullopt;
}

}  // namespace regraft::serving
