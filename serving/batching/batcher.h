#ifndef REGRAFT_SERVING_BATCHING_BATCHER_H_
#define REGRAFT_SERVING_BATCHING_BATCHER_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "regraft/serving/batching/workers.h"  // IWYU pragma: export
#include "regraft/swap/model.h"

namespace regraft {

struct BatcherOptions {
  int64_t max_joined_samples = 64;  // In one batch. With 1, nothing is joined.
  int64_t max_small_request = 16;   // A request with more samples runs alone.
  int64_t max_waiting = 1024;       // Requests, not counting those that are running.
  // Told of each batch as it starts, on its worker, and of how long each request in it waited.
  std::function<void(int64_t samples, absl::Span<const absl::Duration> waits)> on_batch;
};

// Queues a model's requests, and runs small ones that are waiting as one batch. Thread-safe.
//
//   Batcher batcher(model, std::make_shared<Workers>(4));
//   absl::StatusOr<Value> scores = batcher.Run(request);  // From many threads.
//
// Nothing waits for a batch to fill. Requests are joined only if the model's samples are proved to
// stay apart, so each gets the answer or the error that it would get alone. One user's
// candidates are not joined with others'.
class Batcher {
 public:
  // The answer may share memory with those of other requests, so it must not be written to.
  using Done = std::function<void(absl::StatusOr<Value> answer)>;

  Batcher(Model model, std::shared_ptr<Workers> workers, BatcherOptions options = {});

  // Waits for all answers, so neither a Done nor another task of the workers may destroy this.
  ~Batcher();

  // Fails as kResourceExhausted if the queue is full. Otherwise `done` is called once, on any
  // thread. A request that is still waiting at its deadline is answered then.
  absl::Status Submit(Arguments request, RunOptions options, Done done);

  // Submits, and waits for the answer.
  absl::StatusOr<Value> Run(Arguments request, RunOptions options = {});

  // OK if requests can be joined, and otherwise why not.
  absl::Status joining() const;

 private:
  class Queue;

  std::unique_ptr<Queue> queue_;
};

}  // namespace regraft

#endif  // REGRAFT_SERVING_BATCHING_BATCHER_H_
