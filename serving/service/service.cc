#include "regraft/serving/service/service.h"

#include <algorithm>
#include <chrono>
#include <functional>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/devices.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/serving/service/overload.h"
#include "regraft/swap/signature/samples.h"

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
  ABSL_RETURN_IF_ERROR(hold.Grow(request.bytes()));
  ABSL_ASSIGN_OR_RETURN(Arguments arguments, model.inputs().ToArguments(request.inputs));
  return Exchange::Decoded{std::move(arguments), static_cast<size_t>(request.bytes()),
                           request.timeout_us};
}

// One request on its way. It keeps its version loaded.
class Service::Call : public std::enable_shared_from_this<Call> {
 public:
  Call(Service& service, const char* protocol, RunOptions options,
       std::shared_ptr<ServedModel> model, std::shared_ptr<Exchange> exchange)
      : service_(service),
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
    bytes_ = request->bytes;
    if (was_idle_ && TakeShortcut(request->arguments)) return;
    const absl::Status queued =
        model_->batcher().Submit(std::move(request->arguments), options_,
                                 std::bind_front(&Call::Answer, shared_from_this()));
    if (!queued.ok()) Finish(OverloadError(WithFieldNames(queued.message())));
  }

 private:
  absl::Duration Age() const { return absl::FromChrono(std::chrono::steady_clock::now() - start_); }

  bool TakeShortcut(const Arguments& request) {
    const auto answer = model_->shortcut().TryRun(model_->model(), request, bytes_, options_);
    if (!answer) return false;
    service_.metrics_.CountBatch(model_->name(),
                                 swap::CountSamples(model_->model().signature(), request),
                                 {absl::ZeroDuration()});
    Answer(*answer);
    return true;
  }

  void Answer(const absl::StatusOr<Value>& answer) {
    if (answer.ok() && was_idle_) model_->shortcut().Learn(bytes_, Age());
    if (answer.ok())
      return Finish(CatchExceptions([&] { return exchange_->Encode(*model_, *answer); }));
    model_->NoteFailure(answer.status());
    if (IsDeviceLost(answer.status())) service_.has_lost_device_ = true;
    absl::StatusCode code = CodeForClients(answer.status().code());
    // gRPC cancels a call at its deadline.
    if (code == absl::StatusCode::kCancelled && options_.deadline <= absl::Now())
      code = absl::StatusCode::kDeadlineExceeded;
    Finish(absl::Status(code, WithFieldNames(answer.status().message())));
  }

  void Finish(const absl::Status& status) {
    --service_.calls_;
    service_.metrics_.CountRequest(model_->name(), protocol_, status.code(), Age());
    exchange_->Finish(status);
  }

  Service& service_;
  const char* protocol_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  RunOptions options_;
  const std::shared_ptr<ServedModel> model_;
  const std::shared_ptr<Exchange> exchange_;
  const bool was_idle_ = service_.Enter(exchange_->has_company());
  size_t bytes_ = 0;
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
  const auto call = std::make_shared<Call>(*this, protocol, std::move(options), *std::move(model),
                                           std::move(exchange));
  is_slow ? decoders_.Schedule([call] { call->Submit(); }) : call->Submit();
}

// Under load a call is alone now and then, but is better left to wait for others to join it.
bool Service::Enter(bool has_company) {
  constexpr int kEnough = 4;
  if (calls_++ == 0 && !has_company) return ++alone_in_a_row_ >= kEnough;
  alone_in_a_row_ = 0;
  return false;
}

void Service::CountRefusal(const char* protocol, const std::string& model, absl::StatusCode code) {
  metrics_.CountRequest(repository_.Has(model) ? model : "", protocol, code, std::nullopt);
}

}  // namespace regraft::serving
