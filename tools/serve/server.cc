#include "regraft/tools/serve/server.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "ATen/Parallel.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "regraft/serving/grpc/listener.h"
#include "regraft/serving/http/listener.h"
#include "regraft/serving/http/routes.h"
#include "regraft/serving/monitoring/log.h"
#include "regraft/serving/service/service.h"
#include "regraft/tools/serve/cpu_quota.h"
#include "regraft/tools/version.h"

namespace regraft::serving {
namespace {

constexpr absl::Duration kScanEvery = absl::Seconds(2);
constexpr int64_t kBytesInHand = int64_t{1} << 30;
constexpr int kCoresForAnEventLoop = 4;

}  // namespace

// Each uses those before it.
struct Server::Parts {
  Metrics metrics;
  ByteBudget budget{kBytesInHand};
  std::shared_ptr<Workers> workers;
  std::unique_ptr<Repository> repository;
  std::optional<Service> service;
  std::unique_ptr<http::Listener> http;
  std::unique_ptr<rpc::Listener> grpc;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  const int cores = CpuQuota();
  at::set_num_threads(options.threads);
  auto parts = std::make_unique<Parts>();
  parts->workers = std::make_shared<Workers>(
      options.workers > 0 ? options.workers : std::max(1, cores / options.threads));
  ABSL_ASSIGN_OR_RETURN(parts->repository,
                        Repository::Open(options.models, parts->workers, parts->metrics));
  Service& service =
      parts->service.emplace(kVersion, *parts->repository, parts->metrics, std::max(1, cores / 2));
  ABSL_ASSIGN_OR_RETURN(
      parts->http, http::Listener::Start(options.listen, options.http_port,
                                         std::max(1, cores / kCoresForAnEventLoop), parts->budget,
                                         std::bind_front(http::Route, std::ref(service),
                                                         options.listen.max_body_bytes)));
  ABSL_ASSIGN_OR_RETURN(
      parts->grpc, rpc::Listener::Start(options.listen, options.grpc_port, parts->budget, service));
  Log("listening", {{"host", options.listen.host},
                    {"http_port", int64_t{parts->http->port()}},
                    {"grpc_port", int64_t{parts->grpc->port()}},
                    {"workers", int64_t{parts->workers->count()}},
                    {"threads", int64_t{options.threads}}});
  return std::unique_ptr<Server>(new Server(std::move(parts)));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Server::~Server() = default;

absl::Status Server::Watch() {
  for (bool was_ready = false;; absl::SleepFor(kScanEvery)) {
    ABSL_RETURN_IF_ERROR(parts_->repository->Scan());
    const bool is_ready = parts_->service->is_ready();
    if (!std::exchange(was_ready, is_ready) && is_ready) Log("ready");
  }
}

void Server::Drain() {
  Log("draining");
  parts_->service->StartDraining();
  parts_->http->StartDraining();
  parts_->grpc = nullptr;
  parts_->http = nullptr;
}

}  // namespace regraft::serving
