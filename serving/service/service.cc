#include "regraft/serving/service/service.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/serving/service/overload.h"

namespace regraft::serving {
namespace {

// A client would take a store's NOT_FOUND or PERMISSION_DENIED to be about its own request.
absl::StatusCode CodeForClients(absl::StatusCode of_run) {
  using enum absl::StatusCode;
  constexpr absl::StatusCode kKept[] = {kInvalidArgument, kResourceExhausted, kDeadlineExceeded,
                                        kCancelled,       kUnavailable,       kUnimplemented};
  return std::ranges::count(kKept, of_run) > 0 ? of_run : kInternal;
}

}  // namespace

absl::StatusOr<Exchange::Decoded> Bind(const InferRequest& request, const ServedModel& model,
                                       ByteBudget::Hold& hold) {
  if (!hold.Grow(request.bytes())) return TooManyBytes();
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, model.inputs().ToArguments(request.inputs));
  return Exchange::Decoded{std::move(arguments), request.timeout_us};
}

// One request on its way. It keeps its version loaded.
class Service::Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Metrics& metrics, const char* protocol, RunOptions options,
       std::shared_ptr<ServedModel> model, std::shared_ptr<Exchange> exchange)
      : metrics_(metrics),
        protocol_(protocol),
        options_(std::move(options)),
        model_(std::move(model)),
        exchange_(std::move(exchange)) {}

  void Submit() {
    absl::StatusOr<Exchange::Decoded> request =
        CatchExceptions([&] { return exchange_->Decode(*model_); });
    if (!request.ok()) return Finish(request.status());
    if (request->timeout_us > 0) {
      options_.deadline = std::min(options_.deadline,
                                   absl::Now() - Age() + absl::Microseconds(request->timeout_us));
    }
    const absl::Status queued =
        model_->batcher().Submit(std::move(request->arguments), options_,
                                 std::bind_front(&Call::Answer, shared_from_this()));
    if (!queued.ok()) Finish(OverloadError(WithFieldNames(queued.message())));
  }

 private:
  absl::Duration Age() const { return absl::FromChrono(std::chrono::steady_clock::now() - start_); }

  void Answer(const absl::StatusOr<Value>& answer) {
    if (answer.ok())
      return Finish(CatchExceptions([&] { return exchange_->Encode(*model_, *answer); }));
    model_->NoteFailure(answer.status());
    absl::StatusCode code = CodeForClients(answer.status().code());
    // gRPC cancels a call at its deadline.
    if (code == absl::StatusCode::kCancelled && options_.deadline <= absl::Now())
      code = absl::StatusCode::kDeadlineExceeded;
    Finish(absl::Status(code, WithFieldNames(answer.status().message())));
  }

  void Finish(const absl::Status& status) {
    metrics_.CountRequest(model_->name(), protocol_, status.code(), Age());
    exchange_->Finish(status);
  }

  Metrics& metrics_;
  const char* protocol_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  RunOptions options_;
  const std::shared_ptr<ServedModel> model_;
  const std::shared_ptr<Exchange> exchange_;
};

void Service::Infer(const char* protocol, const Target& target, RunOptions options,
                    std::shared_ptr<Exchange> exchange) {
  absl::StatusOr<std::shared_ptr<ServedModel>> model =
      repository_.Find(target.model, target.version);
  if (!model.ok()) {
    CountRefusal(protocol, target.model, model.status().code());
    return exchange->Finish(model.status());
  }
  const bool is_slow = exchange->is_slow_to_decode();
  const auto call = std::make_shared<Call>(metrics_, protocol, std::move(options),
                                           *std::move(model), std::move(exchange));
  is_slow ? decoders_.Schedule([call] { call->Submit(); }) : call->Submit();
}

void Service::CountRefusal(const char* protocol, const std::string& model, absl::StatusCode code) {
  metrics_.CountRequest(repository_.Has(model) ? model : "", protocol, code, std::nullopt);
}

}  // namespace regraft::serving
