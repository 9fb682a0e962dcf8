#ifndef REGRAFT_SERVING_BATCHING_BATCH_H_
#define REGRAFT_SERVING_BATCHING_BATCH_H_

#include <chrono>
#include <functional>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/serving/batching/joiner.h"
#include "regraft/swap/model.h"

namespace regraft::batching {

struct Request {
  Arguments arguments;
  RunOptions options;
  std::function<void(absl::StatusOr<Value>)> done;
  std::optional<Part> part;  // Nothing if it must run alone.
  std::chrono::steady_clock::time_point arrival;
};

// Runs the requests as one, and calls each one's `done`. If there are several, they have parts of
// one form. `joiner` may be null if none has a part.
//
// A batch that fails is halved until the bad requests stand alone, so good ones pay only then.
void RunBatch(const Model& model, const Joiner* joiner, absl::Span<const Request> requests);

}  // namespace regraft::batching

#endif  // REGRAFT_SERVING_BATCHING_BATCH_H_
