#include "regraft/serving/http/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kj/async-io.h"
#include "kj/io.h"
#include "regraft/serving/http/connection.h"

namespace regraft::serving::http {
namespace {

// Closing with bytes unread resets the connection, and the client may then miss why it was refused.
constexpr kj::Duration kLinger = 2 * kj::SECONDS;

// KJ's own sockets cannot be shared between event loops.
absl::StatusOr<kj::AutoCloseFd> Listen(const std::string& host, int port) {
  const std::string failure = absl::StrCat("cannot listen for HTTP on ", host, ", port ", port);
  const addrinfo wanted = {.ai_socktype = SOCK_STREAM};
  addrinfo* address = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &wanted, &address))
    return absl::InvalidArgumentError(absl::StrCat(failure, ": ", gai_strerror(error)));
  KJ_DEFER(freeaddrinfo(address));
  kj::AutoCloseFd listening(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listening, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listening, SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, failure);
  }
  return listening;
}

int PortOf(int socket) {
  sockaddr_in6 address = {};  // IPv4 has its port in the same place.
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

struct Shared {
  const ListenOptions options;
  ByteBudget& budget;
  const Handler handler;
  std::atomic<int> connections = 0;
};

// One thread's connections. Whichever loop wakes first takes a new one.
class Loop final : private kj::TaskSet::ErrorHandler {
 public:
  explicit Loop(Shared& shared)
      : shared_(shared),
        context_(shared.options, shared.budget, shared.handler, timer()),
        server_(timer(), context_.headers(),
                [this](kj::AsyncIoStream& connection) { return context_.Serve(connection); },
                {.headerTimeout = ToKj(shared.options.idle_timeout),
                 .pipelineTimeout = ToKj(shared.options.idle_timeout),
                 .canceledUploadGracePeriod = kLinger,
                 .canceledUploadGraceBytes = size_t{1} << 30,
                 .errorHandler = context_,
                 .callbacks = context_}) {}

  // Serves until the other end of the pipe `drain` is closed, and then drains.
  void Run(kj::AutoCloseFd listening, kj::AutoCloseFd drain) {
    auto port = io_.lowLevelProvider->wrapListenSocketFd(std::move(listening));
    auto signal = io_.lowLevelProvider->wrapInputFd(std::move(drain));
    Accept(*port).exclusiveJoin(signal->readAllBytes().ignoreResult()).wait(io_.waitScope);
    port = nullptr;
    server_.drain()
        .exclusiveJoin(timer().afterDelay(ToKj(shared_.options.drain_timeout)))
        .wait(io_.waitScope);
  }

 private:
  kj::Timer& timer() { return io_.provider->getTimer(); }

  kj::Promise<void> Accept(kj::ConnectionReceiver& port) {
    return kj::evalNow([&] { return port.accept(); })
        .then([this](kj::Own<kj::AsyncIoStream> connection) {
          connections_.add(Serve(std::move(connection)));
        })
        .then([] { return kj::Promise<void>(kj::READY_NOW); },
              // The process may be out of descriptors for now.
              [this](kj::Exception&&) { return timer().afterDelay(100 * kj::MILLISECONDS); })
        .then([this, &port] { return Accept(port); });
  }

  kj::Promise<void> Serve(kj::Own<kj::AsyncIoStream> connection) {
    if (++shared_.connections > shared_.options.max_connections) {
      --shared_.connections;
      return Refuse(std::move(connection));
    }
    return server_.listenHttp(std::move(connection)).attach(kj::defer([this] {
      --shared_.connections;
    }));
  }

  kj::Promise<void> Refuse(kj::Own<kj::AsyncIoStream> connection) {
    Response refusal = ErrorResponse(
        429, absl::StrCat("the server has its limit of ", shared_.options.max_connections,
                          " connections; use fewer, or raise its max-connections"));
    auto text =
        kj::str("HTTP/1.1 429 ", StatusText(429),
                "\r\nConnection: close\r\nContent-Type: ", refusal.content_type,
                "\r\nContent-Length: ", refusal.body.size(), "\r\n\r\n", refusal.body.c_str());
    shared_.handler({.hold = ByteBudget::Hold(shared_.budget), .refusal = std::move(refusal)},
                    [](Response) {});
    kj::Promise<void> closed =
        connection->write(text.begin(), text.size()).then([this, &stream = *connection] {
          stream.shutdownWrite();
          return Discard(stream);
        });
    return timer()
        .timeoutAfter(kLinger, std::move(closed))
        .attach(std::move(connection), std::move(text));
  }

  kj::Promise<void> Discard(kj::AsyncInputStream& stream) {
    return stream.tryRead(discarded_, 1, sizeof discarded_).then([this, &stream](size_t size) {
      return size == 0 ? kj::Promise<void>(kj::READY_NOW) : Discard(stream);
    });
  }

  // A connection that breaks is the client's affair.
  void taskFailed(kj::Exception&&) override {}

  Shared& shared_;
  kj::AsyncIoContext io_ = kj::setupAsyncIo();
  Context context_;
  kj::HttpServer server_;
  char discarded_[16 << 10];
  kj::TaskSet connections_{*this};
};

class Loops final : public Listener {
 public:
  Loops(const ListenOptions& options, ByteBudget& budget, Handler handler, int port)
      : shared_{options, budget, std::move(handler)}, port_(port) {}

  ~Loops() noexcept override { StartDraining(); }

  absl::Status Add(int listening) {
    kj::AutoCloseFd own(fcntl(listening, F_DUPFD_CLOEXEC, 0));
    int ends[2];
    if (own.get() < 0 || pipe2(ends, O_CLOEXEC) != 0)
      return absl::ErrnoToStatus(errno, "cannot start an event loop");
    drain_signals_.emplace_back(ends[1]);
    threads_.emplace_back([this, port = own.release(), drain = ends[0]] {
      Loop(shared_).Run(kj::AutoCloseFd(port), kj::AutoCloseFd(drain));
    });
    return absl::OkStatus();
  }

  int port() const override { return port_; }
  void StartDraining() override { drain_signals_.clear(); }

 private:
  Shared shared_;
  const int port_;
  std::vector<kj::AutoCloseFd> drain_signals_;
  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const ListenOptions& options, int port,
                                                          int threads, ByteBudget& budget,
                                                          Handler handler) {
  ABSL_ASSIGN_OR_RETURN(const kj::AutoCloseFd listening, Listen(options.host, port));
  auto loops = std::make_unique<Loops>(options, budget, std::move(handler), PortOf(listening));
  for (int i = 0; i < threads; ++i) ABSL_RETURN_IF_ERROR(loops->Add(listening));
  return loops;
}

}  // namespace regraft::serving::http
