#ifndef REGRAFT_SERVING_HTTP_CONNECTION_H_
#define REGRAFT_SERVING_HTTP_CONNECTION_H_

#include "kj/compat/http.h"
#include "regraft/serving/http/messages.h"
#include "regraft/serving/service/byte_budget.h"
#include "regraft/serving/service/listen_options.h"

namespace regraft::serving::http {

// What the connections of one event loop share. It also words KJ's own errors as JSON.
class Context final : public kj::HttpServerErrorHandler, public kj::HttpServerCallbacks {
 public:
  Context(const ListenOptions& options, ByteBudget& budget, const Handler& handler,
          kj::Timer& timer);

  const kj::HttpHeaderTable& headers() const { return *table_; }

  // Reads each request of the connection within the limits, has it handled and sends the answer.
  kj::Own<kj::HttpService> Serve(kj::AsyncIoStream& connection);

  kj::Promise<void> handleClientProtocolError(kj::HttpHeaders::ProtocolError error,
                                              kj::HttpService::Response& response) override;
  kj::Promise<void> handleApplicationError(kj::Exception exception,
                                           kj::Maybe<kj::HttpService::Response&> response) override;

  bool shouldClose() override { return is_last_; }

 private:
  class Connection;  // NOLINT(cppcoreguidelines-virtual-class-destructor): it is final.

  kj::Promise<void> Send(Response answer, kj::HttpService::Response& response, bool is_last = true);

  // Called for each request.
  bool HasCompany();

  const ListenOptions& options_;
  ByteBudget& budget_;
  const Handler& handler_;
  kj::Timer& timer_;
  kj::HttpHeaderId content_encoding_;
  kj::HttpHeaderId json_length_;
  kj::HttpHeaderId expect_;
  kj::Own<kj::HttpHeaderTable> table_;
  kj::TimePoint last_poll_ = kj::origin<kj::TimePoint>();  // That found a request.
  bool is_last_ = false;  // Whether the answer that is being started ends its connection.
};

inline kj::Duration ToKj(absl::Duration time) {
  return absl::ToInt64Nanoseconds(time) * kj::NANOSECONDS;
}

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_CONNECTION_H_
