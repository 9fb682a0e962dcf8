#ifndef REGRAFT_SERVING_HTTP_MESSAGES_H_
#define REGRAFT_SERVING_HTTP_MESSAGES_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "regraft/serving/service/byte_budget.h"

namespace regraft::serving::http {

inline constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";

struct Response {
  int status = 200;
  std::string body;
  const char* content_type = "application/json";
  std::vector<std::pair<const char*, std::string>> headers;
  std::optional<ByteBudget::Hold> hold;  // Kept until it is sent.
};

struct Request {
  ByteBudget::Hold hold;  // Of the body.
  std::string method;
  std::vector<std::string> path;  // Its segments, decoded.
  std::string content_encoding;
  std::optional<std::string> json_length;
  std::string body;
  // Stopped once nobody waits for the answer.
  std::stop_token cancellation;
  bool has_company = false;  // Whether its event loop found another at the same time.
  // The answer, if the request was past a limit and so is not whole.
  std::optional<Response> refusal;
};

// It may be called on any thread, and must be called once.
using Respond = std::function<void(Response)>;
using Handler = std::function<void(Request, Respond)>;

Response ErrorResponse(int status, std::string_view message);
Response ErrorResponse(const absl::Status& error);

// Appends to a body, unless that takes it past `limit` or its hold past the budget.
absl::Status AppendToBody(std::string_view more, size_t limit, std::string& body,
                          ByteBudget::Hold& hold);
absl::Status BodyTooLarge(size_t limit);

const char* StatusText(int status);

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_MESSAGES_H_
