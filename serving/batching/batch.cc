#include "regraft/serving/batching/batch.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <stop_token>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/catch_exceptions.h"

namespace regraft::batching {
namespace {

// Lets a run go on for as long as any of the requests is waited for.
class JoinedOptions {
 public:
  explicit JoinedOptions(absl::Span<const Request> requests) : waited_for_(requests.size()) {
    for (const Request& request : requests) {
      deadline_ = std::max(deadline_, request.options.deadline);
      callbacks_.emplace_back(request.options.cancellation, GiveUp{this});
    }
  }

  RunOptions Get() const { return {deadline_, nobody_waits_.get_token()}; }

 private:
  struct GiveUp {
    void operator()() const {
      if (--self->waited_for_ == 0) self->nobody_waits_.request_stop();
    }
    JoinedOptions* self;
  };

  absl::Time deadline_ = absl::InfinitePast();
  std::atomic<size_t> waited_for_;
  std::stop_source nobody_waits_;
  std::deque<std::stop_callback<GiveUp>> callbacks_;
};

absl::StatusOr<std::vector<Value>> RunJoined(const Model& model, const Joiner& joiner,
                                             absl::Span<const Request> requests) {
  std::vector<const Part*> parts;
  for (const Request& request : requests) parts.push_back(&*request.part);
  const JoinedOptions options(requests);
  return CatchExceptions([&]() -> absl::StatusOr<std::vector<Value>> {
    ABSL_ASSIGN_OR_RETURN(const Arguments joined, joiner.Join(parts));
    ABSL_ASSIGN_OR_RETURN(const Value answer, model.Run(joined, options.Get()));
    return joiner.Split(answer, parts);
  });
}

// Each half would wait for the store again, or be given up as well.
bool HalvingIsFutile(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsCancelled(status);
}

}  // namespace

void RunBatch(const Model& model, const Joiner* joiner, absl::Span<const Request> requests) {
  if (requests.size() == 1)
    return requests[0].done(model.Run(requests[0].arguments, requests[0].options));
  absl::StatusOr<std::vector<Value>> answers = RunJoined(model, *joiner, requests);
  if (answers.ok()) {
    for (size_t i = 0; i < requests.size(); ++i) requests[i].done(std::move((*answers)[i]));
    return;
  }
  if (HalvingIsFutile(answers.status())) {
    for (const Request& request : requests) request.done(answers.status());
    return;
  }
  RunBatch(model, joiner, requests.first(requests.size() / 2));
  RunBatch(model, joiner, requests.subspan(requests.size() / 2));
}

}  // namespace regraft::batching
