#include "regraft/sparse/valkey/connection.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/cord.h"
#include "regraft/sparse/valkey/commands.h"

namespace regraft::valkey {
namespace {

// An idle connection keeps an output buffer of at most this size.
constexpr size_t kKeptBufferBytes = size_t{256} << 10;

constexpr std::string_view kUnfitPayload = "regraft.valkey/unfit";

absl::Status SystemError() {
  return absl::UnavailableError(std::generic_category().message(errno));
}

// The server's own words are left out, since they can repeat the command.
absl::Status LoginStatus(const redisReply& reply) {
  if (reply.type != REDIS_REPLY_ERROR) return absl::OkStatus();
  if (TextOf(reply).starts_with("ERR max number of clients")) return ErrorOf(reply);
  return absl::UnauthenticatedError(
      "it refuses the credentials; check REGRAFT_STORE_USER and REGRAFT_STORE_PASSWORD");
}

}  // namespace

absl::Status ErrorOf(const redisReply& reply) {
  const std::string_view text = TextOf(reply);
  for (const std::string_view passing : {"TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "BUSY",
                                         "NOREPLICAS", "UNBLOCKED", "ERR max number of clients"}) {
    if (text.starts_with(passing)) return absl::UnavailableError(text);
  }
  if (text.starts_with("NOAUTH")) {
    return absl::UnauthenticatedError("it needs a password; set REGRAFT_STORE_PASSWORD");
  }
  if (text.starts_with("NOPERM")) {
    return absl::PermissionDeniedError(
        "the user lacks a permission; on the keys regraft:*, reading takes +getrange +asking "
        "+cluster|slots, and publishing also +get +set +setrange +del +info +wait");
  }
  if (text.starts_with("OOM")) {
    return absl::ResourceExhaustedError(
        "it is out of memory; raise maxmemory, add nodes or unpublish an old version");
  }
  return absl::FailedPreconditionError(text);
}

absl::Status UnfitAnswer(std::string_view message) {
  absl::Status status = absl::UnavailableError(message);
  status.SetPayload(kUnfitPayload, absl::Cord());
  return status;
}

bool IsUnfitAnswer(const absl::Status& status) {
  return status.GetPayload(kUnfitPayload).has_value();
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Open(const Address& address,
                                                             const Credentials& credentials,
                                                             Clock::time_point deadline) {
  ABSL_ASSIGN_OR_RETURN(const std::string ip, Resolve(address.host, deadline));
  std::unique_ptr<Connection> connection(new Connection);
  connection->context_.reset(redisConnectNonBlock(ip.c_str(), address.port));
  redisContext* context = connection->context_.get();
  if (context == nullptr) return absl::ResourceExhaustedError("no memory for a connection");
  if (context->err != 0) return absl::UnavailableError(context->errstr);
  const int on = 1;
  if (setsockopt(context->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
      fcntl(context->fd, F_SETFD, FD_CLOEXEC) != 0 || redisEnableKeepAlive(context) != REDIS_OK) {
    return SystemError();
  }
  const auto& [user, password] = credentials;
  if (!user.empty() || !password.empty()) {
    connection->Send(user.empty() ? Command("AUTH", password) : Command("AUTH", user, password));
    connection->login_bytes_ = connection->output_.size();
  }
  return connection;
}

void Connection::Send(std::string_view command) {
  output_.append(command);
  ++awaited_;
}

std::string_view Connection::Unsent() const {
  return std::string_view(output_)
      .substr(0, login_bytes_ > 0 ? login_bytes_ : output_.size())
      .substr(sent_);
}

// hiredis would write without MSG_NOSIGNAL, and so let a closed connection end the process.
absl::Status Connection::Write() {
  const std::string_view unsent = Unsent();
  const ssize_t count = send(context_->fd, unsent.data(), unsent.size(), MSG_NOSIGNAL);
  if (count < 0) return errno == EAGAIN || errno == EINTR ? absl::OkStatus() : SystemError();
  sent_ += count;
  if (sent_ == output_.size()) {
    sent_ = 0;
    output_.clear();
    if (output_.capacity() > kKeptBufferBytes) output_.shrink_to_fit();
  }
  return absl::OkStatus();
}

absl::Status Connection::Read(const ReplyHandler& on_reply) {
  if (redisBufferRead(context_.get()) != REDIS_OK) return absl::UnavailableError(context_->errstr);
  while (true) {
    void* object = nullptr;
    if (redisGetReplyFromReader(context_.get(), &object) != REDIS_OK) {
      return UnfitAnswer("it does not speak the Redis protocol");
    }
    if (object == nullptr) return absl::OkStatus();
    const absl::Cleanup free = [object] { freeReplyObject(object); };
    if (awaited_ == 0) return UnfitAnswer("it sent a reply to no command");
    --awaited_;
    const redisReply& reply = *static_cast<redisReply*>(object);
    if (login_bytes_ > 0) {
      ABSL_RETURN_IF_ERROR(LoginStatus(reply));
      login_bytes_ = 0;
    } else {
      on_reply(reply);
    }
  }
}

void Connection::Complete(absl::Span<const Exchange> exchanges, Clock::time_point deadline,
                          Clock::duration patience) {
  const auto busy = [](const Exchange& exchange) {
    return exchange.status->ok() && exchange.connection->awaited_ > 0;
  };
  std::vector<pollfd> polled(exchanges.size());
  Clock::time_point limit = std::min(deadline, Clock::now() + patience);
  while (std::ranges::any_of(exchanges, busy)) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(limit - Clock::now()).count();
    if (left <= 0) break;
    for (size_t i = 0; i < exchanges.size(); ++i) {
      const Connection& connection = *exchanges[i].connection;
      polled[i] = {.fd = busy(exchanges[i]) ? connection.context_->fd : -1, .events = POLLIN};
      if (!connection.Unsent().empty()) polled[i].events |= POLLOUT;
    }
    if (poll(polled.data(), polled.size(), static_cast<int>(left)) <= 0) continue;
    for (size_t i = 0; i < exchanges.size(); ++i) {
      const auto& [connection, on_reply, status] = exchanges[i];
      if (polled[i].revents & ~POLLOUT) *status = connection->Read(on_reply);
      if (polled[i].revents & POLLOUT && status->ok()) *status = connection->Write();
    }
    limit = std::min(deadline, Clock::now() + patience);
  }
  for (const Exchange& exchange : exchanges) {
    if (busy(exchange)) *exchange.status = absl::DeadlineExceededError("it did not answer in time");
  }
}

}  // namespace regraft::valkey
