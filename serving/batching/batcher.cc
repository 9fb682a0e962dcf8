#include "regraft/serving/batching/batcher.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serving/batching/batch.h"
#include "regraft/serving/batching/one_user.h"
#include "regraft/swap/signature/samples.h"

namespace regraft {
namespace {

using batching::Joiner;
using batching::Part;
using batching::Request;

absl::StatusOr<Joiner> MakeJoiner(const Model& model, const BatcherOptions& options) {
  if (options.max_joined_samples < 2)
    return absl::FailedPreconditionError("BatcherOptions::max_joined_samples is less than 2");
  return CatchExceptions([&] { return Joiner::Create(model); });
}

bool IsGivenUp(const Request& request, absl::Time now) {
  return request.options.deadline < now || request.options.cancellation.stop_requested();
}

// When to see whether a waiting request is given up, and so free its place and its memory.
absl::Time NextLookAt(const Request& request) {
  constexpr absl::Duration kCancellationCheck = absl::Milliseconds(100);
  const RunOptions& options = request.options;
  return options.cancellation.stop_possible()
             ? std::min(options.deadline, absl::Now() + kCancellationCheck)
             : options.deadline;
}

void AnswerGivenUp(const std::list<Request>& requests) {
  for (const Request& request : requests) {
    request.done(
        request.options.cancellation.stop_requested()
            ? absl::CancelledError("the request was cancelled while it waited in the queue")
            : absl::DeadlineExceededError(
                  "the deadline passed while the request waited in the queue"));
  }
}

}  // namespace

// A *turn* is a task of the workers that runs one batch. There is one for each worker while any
// request waits, and each goes to the back of the line, so that no model keeps a worker to itself.
class Batcher::Queue {
 public:
  Queue(Model model, std::shared_ptr<Workers> workers, BatcherOptions options)
      : model_(std::move(model)),
        workers_(std::move(workers)),
        options_(std::move(options)),
        joiner_(MakeJoiner(model_, options_)) {
    if (joiner_.ok()) {
      max_samples_ =
          std::min(options_.max_joined_samples, model_.signature().batch->max.value_or(INT64_MAX));
    }
  }

  ~Queue() {
    std::unique_lock lock(mutex_);
    work_ended_.wait(lock, [this] { return waiting_.empty(); });
    turns_ -= workers_->Withdraw(this);  // They may be far back in the line, behind other models'.
    work_ended_.wait(lock, [this] { return turns_ == 0; });
  }

  const absl::Status& joining() const { return joiner_.status(); }

  absl::Status Add(Request request) {
    request.part = PartOf(request);
    const absl::Time look_at = NextLookAt(request);
    std::list<Request> given_up;
    std::unique_lock lock(mutex_);
    if (std::ssize(waiting_) >= options_.max_waiting) given_up = TakeGivenUp();
    const bool has_room = std::ssize(waiting_) < options_.max_waiting;
    if (has_room) waiting_.push_back(std::move(request));
    const bool needs_turn = has_room && turns_ < workers_->count();
    turns_ += needs_turn;
    const bool needs_sweep = has_room && look_at < next_sweep_;
    if (needs_sweep) next_sweep_ = look_at;
    lock.unlock();

    if (needs_turn) workers_->Schedule([this] { TakeTurn(); }, this);
    if (needs_sweep) sweep_moved_.notify_one();
    AnswerGivenUp(given_up);
    if (has_room) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "the model's queue is full, with ", options_.max_waiting,
        " requests; send fewer at once, add workers, or raise BatcherOptions::max_waiting"));
  }

 private:
  std::optional<Part> PartOf(const Request& request) const {
    if (!joiner_.ok() || request.options.profile) return std::nullopt;
    const auto take_apart = [&]() -> absl::StatusOr<std::optional<Part>> {
      std::optional<Part> part = joiner_->TakeApart(request.arguments);
      const bool is_small = part && part->samples <= options_.max_small_request;
      if (!is_small || IsOneUsers(*part, joiner_->layout())) return std::nullopt;
      return part;
    };
    return CatchExceptions(take_apart).value_or(std::nullopt);
  }

  void TakeTurn() {
    RunNextBatch();
    const std::scoped_lock lock(mutex_);
    if (!waiting_.empty()) return workers_->Schedule([this] { TakeTurn(); }, this);
    --turns_;
    work_ended_.notify_all();
  }

  void RunNextBatch() {
    std::unique_lock lock(mutex_);
    const std::list<Request> given_up = TakeGivenUp();
    const std::vector<Request> batch = TakeBatch();
    lock.unlock();

    AnswerGivenUp(given_up);
    if (batch.empty()) return;
    if (options_.on_batch) Report(batch);
    RunBatch(model_, joiner_.ok() ? &*joiner_ : nullptr, batch);
  }

  void Report(absl::Span<const Request> batch) const {
    const auto now = std::chrono::steady_clock::now();
    int64_t samples = 0;
    std::vector<absl::Duration> waits;
    for (const Request& request : batch) {
      samples += request.part ? request.part->samples
                              : swap::CountSamples(model_.signature(), request.arguments);
      waits.push_back(absl::FromChrono(now - request.arrival));
    }
    options_.on_batch(samples, waits);
  }

  // Answers each waiting request once it is given up, however busy the workers are.
  void Sweep(const std::stop_token& stop) {
    constexpr absl::Duration kLongestSleep = absl::Hours(1);
    while (!stop.stop_requested()) {
      std::unique_lock lock(mutex_);
      const absl::Time planned = next_sweep_;
      const absl::Duration sleep =
          std::clamp(planned - absl::Now(), absl::ZeroDuration(), kLongestSleep);
      if (sweep_moved_.wait_for(lock, stop, absl::ToChronoNanoseconds(sleep),
                                [&] { return next_sweep_ != planned; }))
        continue;
      const std::list<Request> given_up = TakeGivenUp();
      next_sweep_ = absl::InfiniteFuture();
      for (const Request& request : waiting_)
        next_sweep_ = std::min(next_sweep_, NextLookAt(request));
      work_ended_.notify_all();
      lock.unlock();
      AnswerGivenUp(given_up);
    }
  }

  // These two need the mutex.
  std::list<Request> TakeGivenUp() {
    const absl::Time now = absl::Now();
    std::list<Request> given_up;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto request = next++;
      if (IsGivenUp(*request, now)) given_up.splice(given_up.end(), waiting_, request);
    }
    return given_up;
  }

  // The oldest request, and those that fit it.
  std::vector<Request> TakeBatch() {
    std::vector<Request> batch;
    int64_t room = max_samples_;
    for (auto next = waiting_.begin(); next != waiting_.end() && room > 0;) {
      const std::optional<Part>& part = next->part;
      if (!batch.empty() && !(part && part->samples <= room && part->form == batch[0].part->form)) {
        ++next;
        continue;
      }
      room = part ? room - part->samples : 0;
      batch.push_back(std::move(*next));
      next = waiting_.erase(next);
    }
    return batch;
  }

  const Model model_;
  const std::shared_ptr<Workers> workers_;
  const BatcherOptions options_;
  const absl::StatusOr<Joiner> joiner_;
  int64_t max_samples_ = 1;

  std::mutex mutex_;
  std::condition_variable work_ended_;
  std::list<Request> waiting_;
  int turns_ = 0;  // Scheduled or running.
  absl::Time next_sweep_ = absl::InfiniteFuture();
  std::condition_variable_any sweep_moved_;
  std::jthread sweeper_{[this](const std::stop_token& stop) { Sweep(stop); }};
};

Batcher::Batcher(Model model, std::shared_ptr<Workers> workers, BatcherOptions options)
    : queue_(std::make_unique<Queue>(std::move(model), std::move(workers), std::move(options))) {}

Batcher::~Batcher() = default;

absl::Status Batcher::Submit(Arguments request, RunOptions options, Done done) {
  return queue_->Add({.arguments = std::move(request),
                      .options = std::move(options),
                      .done = std::move(done),
                      .arrival = std::chrono::steady_clock::now()});
}

absl::StatusOr<Value> Batcher::Run(Arguments request, RunOptions options) {
  const auto promise = std::make_shared<std::promise<absl::StatusOr<Value>>>();
  std::future<absl::StatusOr<Value>> answer = promise->get_future();
  ABSL_RETURN_IF_ERROR(
      Submit(std::move(request), std::move(options),
             [promise](absl::StatusOr<Value> own) { promise->set_value(std::move(own)); }));
  return answer.get();
}

absl::Status Batcher::joining() const { return queue_->joining(); }

}  // namespace regraft
