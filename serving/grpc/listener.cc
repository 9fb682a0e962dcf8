#include "regraft/serving/grpc/listener.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "inference.grpc.pb.h"
#include "regraft/serving/grpc/infer_proto.h"
#include "regraft/serving/grpc/metadata_proto.h"
#include "regraft/serving/protocol/outputs.h"
#include "regraft/serving/service/service.h"

namespace regraft::serving::rpc {
namespace {

using Context = grpc::CallbackServerContext;
using Reactor = grpc::ServerUnaryReactor;

// Clients take 8 KiB of trailers, in which a byte of the message may be three.
constexpr size_t kMaxMessageBytes = 2 << 10;
constexpr size_t kMaxBufferBytes = size_t{2} << 30;  // Of messages that are still arriving.
constexpr int kMaxCallsOnAConnection = 1024;

grpc::Status ToGrpc(const absl::Status& status) {
  std::string_view message = status.message();
  if (message.size() > kMaxMessageBytes) {
    size_t end = kMaxMessageBytes;
    while (end > 0 && (message[end] & 0xC0) == 0x80) --end;  // Not within a character.
    message = message.substr(0, end);
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(message)};
}

Reactor* Reply(Context* context, const absl::Status& status = absl::OkStatus()) {
  Reactor* reactor = context->DefaultReactor();
  reactor->Finish(ToGrpc(status));
  return reactor;
}

// It keeps itself until gRPC is done with it, which is once the answer is sent.
class InferCall final : public Reactor, public Exchange {
 public:
  static std::shared_ptr<InferCall> Start(const inference::Request& request,
                                          inference::Answer& answer, ByteBudget& budget) {
    std::shared_ptr<InferCall> call(new InferCall(request, answer, budget));
    return call->self_ = call;
  }

  std::stop_token cancellation() const { return cancellation_.get_token(); }

  absl::StatusOr<Decoded> Decode(const ServedModel& model) override {
    ABSL_ASSIGN_OR_RETURN(InferRequest request, DecodeInfer(request_));
    // The message has its own copy of the tensors, which may be far larger than on the wire.
    ABSL_RETURN_IF_ERROR(hold_.Grow(std::max<int64_t>(request.bytes(), request_.ByteSizeLong())));
    wanted_ = std::exchange(request.outputs, {});
    return Bind(request, model, hold_);
  }

  absl::Status Encode(const ServedModel& model, const Value& result) override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<WireTensor> outputs, ListOutputs(result, wanted_));
    answer_.set_model(model.name());
    answer_.set_version(model.version());
    answer_.set_id(request_.id());
    EncodeOutputs(outputs, answer_);
    return hold_.Grow(answer_.ByteSizeLong());
  }

  void Finish(const absl::Status& status) override { Reactor::Finish(ToGrpc(status)); }

 private:
  InferCall(const inference::Request& request, inference::Answer& answer, ByteBudget& budget)
      : request_(request), answer_(answer), hold_(budget) {}

  void OnCancel() override { cancellation_.request_stop(); }
  void OnDone() override { const std::shared_ptr<InferCall> last = std::move(self_); }

  const inference::Request& request_;
  inference::Answer& answer_;
  ByteBudget::Hold hold_;
  std::vector<std::string> wanted_;
  std::stop_source cancellation_;
  std::shared_ptr<InferCall> self_;
};

class Calls final : public inference::GRPCInferenceService::CallbackService {
 public:
  Calls(serving::Service& service, ByteBudget& budget) : service_(service), budget_(budget) {}

  Reactor* ServerLive(Context* context, const inference::Nothing*,
                      inference::Verdict* verdict) override {
    verdict->set_yes(service_.is_live());
    return Reply(context);
  }

  Reactor* ServerReady(Context* context, const inference::Nothing*,
                       inference::Verdict* verdict) override {
    verdict->set_yes(service_.is_ready());
    return Reply(context);
  }

  Reactor* ModelReady(Context* context, const inference::ModelName* name,
                      inference::Verdict* verdict) override {
    verdict->set_yes(service_.repository().Find(name->name(), name->version()).ok());
    return Reply(context);
  }

  Reactor* ServerMetadata(Context* context, const inference::Nothing*,
                          inference::ServerFacts* facts) override {
    facts->set_name(kPlatform);
    facts->set_version(service_.version());
    for (const std::string_view extension : kExtensions) facts->add_extensions(extension);
    return Reply(context);
  }

  Reactor* ModelMetadata(Context* context, const inference::ModelName* name,
                         inference::ModelFacts* facts) override {
    return Reply(context, DescribeModel(*name, *facts));
  }

  Reactor* ModelConfig(Context* context, const inference::ModelName* name,
                       inference::ConfigAnswer* config) override {
    return Reply(context, DescribeModel(*name, *config));
  }

  Reactor* RepositoryIndex(Context* context, const inference::IndexRequest* request,
                           inference::Index* index) override {
    Describe(service_.repository().Index(), request->only_ready(), *index);
    return Reply(context);
  }

  Reactor* ModelInfer(Context* context, const inference::Request* request,
                      inference::Answer* answer) override {
    const std::shared_ptr<InferCall> call = InferCall::Start(*request, *answer, budget_);
    RunOptions options{.cancellation = call->cancellation()};
    if (context->deadline() != std::chrono::system_clock::time_point::max())
      options.deadline = absl::FromChrono(context->deadline());
    service_.Infer("grpc", {request->model(), request->version()}, std::move(options), call);
    return call.get();
  }

 private:
  absl::Status DescribeModel(const inference::ModelName& name, auto& message) const {
    ABSL_ASSIGN_OR_RETURN(const auto model,
                          service_.repository().Find(name.name(), name.version()));
    ABSL_RETURN_IF_ERROR(model->metadata().status());
    Describe(*model, message);
    return absl::OkStatus();
  }

  serving::Service& service_;
  ByteBudget& budget_;
};

class GrpcListener final : public Listener {
 public:
  GrpcListener(const ListenOptions& options, int port, ByteBudget& budget, Service& service)
      : calls_(service, budget), drain_timeout_(options.drain_timeout) {
    const bool is_v6 = options.host.find(':') != std::string::npos;
    grpc::ServerBuilder builder;
    builder.AddListeningPort(absl::StrCat(is_v6 ? "[" : "", options.host, is_v6 ? "]:" : ":", port),
                             grpc::InsecureServerCredentials(), &port_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_body_bytes));
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT,
                               0);  // Or a second server would share the port.
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsOnAConnection);
    const int idle_ms = static_cast<int>(
        std::min<int64_t>(absl::ToInt64Milliseconds(options.idle_timeout), INT_MAX));
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_ms);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, idle_ms);
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(kMaxBufferBytes));
    builder.RegisterService(&calls_);
    server_ = builder.BuildAndStart();
  }

  ~GrpcListener() override {
    if (server_) server_->Shutdown(absl::ToChronoTime(absl::Now() + drain_timeout_));
  }

  bool is_listening() const { return server_ != nullptr; }
  int port() const override { return port_; }

 private:
  Calls calls_;
  const absl::Duration drain_timeout_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const ListenOptions& options, int port,
                                                          ByteBudget& budget, Service& service) {
  auto listener = std::make_unique<GrpcListener>(options, port, budget, service);
  if (listener->is_listening()) return listener;
  return absl::UnavailableError(absl::StrCat("cannot listen for gRPC on ", options.host, ", port ",
                                             port, "; it may be in use"));
}

}  // namespace regraft::serving::rpc
