#include "regraft/serving/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "kj/debug.h"
#include "kj/encoding.h"

namespace regraft::serving::http {
namespace {

constexpr kj::Duration kHangUpCheck = 20 * kj::MILLISECONDS;

std::vector<std::string> Segments(std::string_view url) {
  std::vector<std::string> segments;
  for (const std::string_view raw :
       absl::StrSplit(url.substr(0, url.find('?')), '/', absl::SkipEmpty())) {
    const kj::String decoded = kj::decodeUriComponent(kj::arrayPtr(raw.data(), raw.size()));
    segments.emplace_back(decoded.begin(), decoded.size());
  }
  // A client that takes the server for a proxy sends the scheme and the host too.
  if (url.starts_with("http://") && segments.size() >= 2)
    segments.erase(segments.begin(), segments.begin() + 2);
  return segments;
}

std::optional<std::string> Header(const kj::HttpHeaders& headers, kj::HttpHeaderId id) {
  KJ_IF_MAYBE (value, headers.get(id)) return value->cStr();
  return std::nullopt;
}

// Takes an answer from any thread to the event loop's.
class Mailbox {
 public:
  void Put(Response response) {
    const std::scoped_lock lock(mutex_);
    response_ = std::move(response);
    if (bell_) bell_->fulfill();
  }

  // Nothing if the answer is there already.
  kj::Maybe<kj::Promise<void>> Wait() {
    const std::scoped_lock lock(mutex_);
    if (response_) return nullptr;
    auto [answered, bell] = kj::newPromiseAndCrossThreadFulfiller<void>();
    bell_ = std::move(bell);
    return std::move(answered);
  }

  Response Take() {
    const std::scoped_lock lock(mutex_);
    return *std::move(response_);
  }

 private:
  std::mutex mutex_;
  std::optional<Response> response_;
  kj::Own<kj::CrossThreadPromiseFulfiller<void>> bell_;
};

}  // namespace

class Context::Connection final : public kj::HttpService {
 public:
  Connection(Context& context, kj::AsyncIoStream& stream) : context_(context), stream_(stream) {}

  kj::Promise<void> request(kj::HttpMethod method, kj::StringPtr url,
                            const kj::HttpHeaders& headers, kj::AsyncInputStream& body,
                            Response& response) override {
    const bool is_last = absl::StrContainsIgnoreCase(
        Header(headers, kj::HttpHeaderId::CONNECTION).value_or(""), "close");
    request_.emplace(Request{.hold = ByteBudget::Hold(context_.budget_),
                             .method = kj::str(method).cStr(),
                             .path = Segments(url.cStr()),
                             .content_encoding = absl::AsciiStrToLower(
                                 Header(headers, context_.content_encoding_).value_or("")),
                             .json_length = Header(headers, context_.json_length_)});
    return Receive(headers, body)
        .then([this](kj::Maybe<http::Response> refusal) {
          Request request = *std::exchange(request_, std::nullopt);
          KJ_IF_MAYBE (error, refusal) request.refusal = std::move(*error);
          return Handle(std::move(request));
        })
        .then([this, &response, is_last](http::Response answer) {
          Cork(true);
          return context_.Send(std::move(answer), response, is_last).then([this] { Cork(false); });
        });
  }

 private:
  // Gives the answer if the body is refused.
  kj::Promise<kj::Maybe<http::Response>> Receive(const kj::HttpHeaders& headers,
                                                 kj::AsyncInputStream& body) {
    const size_t limit = context_.options_.max_body_bytes;
    if (body.tryGetLength().orDefault(0) > limit)
      return kj::Maybe(ErrorResponse(BodyTooLarge(limit)));
    auto too_slow = context_.timer_.afterDelay(ToKj(context_.options_.idle_timeout)).then([] {
      return kj::Maybe(ErrorResponse(408, "the body did not arrive in time"));
    });
    return Invite(headers)
        .then([this, &body] { return ReadBody(body); })
        .exclusiveJoin(std::move(too_slow));
  }

  // KJ writes the headers and the body apart, and as two packets they would wake the client twice.
  void Cork(int is_on) { stream_.setsockopt(IPPROTO_TCP, TCP_CORK, &is_on, sizeof is_on); }

  // KJ ignores `Expect`, and curl then waits a second before it sends a long body.
  kj::Promise<void> Invite(const kj::HttpHeaders& headers) {
    constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
    if (!absl::EqualsIgnoreCase(Header(headers, context_.expect_).value_or(""), "100-continue"))
      return kj::READY_NOW;
    return stream_.write(kGoOn.data(), kGoOn.size());
  }

  // Memory is taken as bytes come, not as they are promised.
  kj::Promise<kj::Maybe<http::Response>> ReadBody(kj::AsyncInputStream& body) {
    using Refusal = kj::Maybe<http::Response>;
    if (body.tryGetLength().orDefault(1) == 0) return Refusal();
    return body.tryRead(piece_.data(), 1, piece_.size())
        .then([this, &body](size_t size) -> kj::Promise<Refusal> {
          if (size == 0) return Refusal();
          const absl::Status status =
              AppendToBody({piece_.data(), size}, context_.options_.max_body_bytes, request_->body,
                           request_->hold);
          return status.ok() ? ReadBody(body) : Refusal(ErrorResponse(status));
        });
  }

  // Dropping the promise cancels the request.
  kj::Promise<http::Response> Handle(Request request) {
    const auto mailbox = std::make_shared<Mailbox>();
    std::stop_source cancellation;
    request.cancellation = cancellation.get_token();
    request.has_company = context_.HasCompany();
    context_.handler_(std::move(request),
                      [mailbox](http::Response answer) { mailbox->Put(std::move(answer)); });
    KJ_IF_MAYBE (answered, mailbox->Wait()) {
      return answered->exclusiveJoin(FailOnHangUp())
          .attach(kj::defer([cancellation] { cancellation.request_stop(); }))
          .then([mailbox] { return mailbox->Take(); });
    }
    return mailbox->Take();
  }

  // KJ sees a connection that is reset, but not one that is closed in the usual way.
  kj::Promise<void> FailOnHangUp() {
    return context_.timer_.afterDelay(kHangUpCheck).then([this]() -> kj::Promise<void> {
      pollfd socket = {.fd = stream_.getFd().orDefault(-1), .events = POLLRDHUP};
      if (poll(&socket, 1, 0) > 0) return KJ_EXCEPTION(DISCONNECTED, "the client has gone");
      return FailOnHangUp();
    });
  }

  Context& context_;
  kj::AsyncIoStream& stream_;
  std::optional<Request> request_;  // While its body is read.
  std::array<char, 32 << 10> piece_;
};

Context::Context(const ListenOptions& options, ByteBudget& budget, const Handler& handler,
                 kj::Timer& timer)
    : options_(options), budget_(budget), handler_(handler), timer_(timer) {
  kj::HttpHeaderTable::Builder builder;
  content_encoding_ = builder.add("Content-Encoding");
  json_length_ = builder.add(kJsonLengthHeader);
  expect_ = builder.add("Expect");
  table_ = builder.build();
}

// KJ's clock moves only when the loop polls, so requests that see one time were found together.
bool Context::HasCompany() { return std::exchange(last_poll_, timer_.now()) == timer_.now(); }

kj::Own<kj::HttpService> Context::Serve(kj::AsyncIoStream& connection) {
  return kj::heap<Connection>(*this, connection);
}

kj::Promise<void> Context::handleClientProtocolError(kj::HttpHeaders::ProtocolError error,
                                                     kj::HttpService::Response& response) {
  return Send(ErrorResponse(error.statusCode, error.description.cStr()), response);
}

// Only reading a body throws, as on a chunk that is malformed.
kj::Promise<void> Context::handleApplicationError(kj::Exception exception,
                                                  kj::Maybe<kj::HttpService::Response&> response) {
  if (exception.getType() == kj::Exception::Type::DISCONNECTED) return kj::READY_NOW;
  KJ_IF_MAYBE (unsent, response) {
    return Send(ErrorResponse(
                    400, absl::StrCat("cannot read the body: ", exception.getDescription().cStr())),
                *unsent);
  }
  return kj::READY_NOW;
}

kj::Promise<void> Context::Send(Response answer, kj::HttpService::Response& response,
                                bool is_last) {
  is_last_ = is_last;
  kj::HttpHeaders headers(*table_);
  headers.set(kj::HttpHeaderId::CONTENT_TYPE, answer.content_type);
  for (const auto& [name, value] : answer.headers) headers.add(name, value.c_str());
  auto kept = kj::heap<Response>(std::move(answer));
  kj::Own<kj::AsyncOutputStream> stream =
      response.send(kept->status, StatusText(kept->status), headers, kept->body.size());
  kj::Promise<void> sent = stream->write(kept->body.data(), kept->body.size());
  return timer_.timeoutAfter(ToKj(options_.idle_timeout),
                             sent.attach(std::move(stream), std::move(kept)));
}

}  // namespace regraft::serving::http
