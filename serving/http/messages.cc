#include "regraft/serving/http/messages.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/serving/service/overload.h"

namespace regraft::serving::http {
namespace {

int StatusOf(const absl::Status& error) {
  using enum absl::StatusCode;
  switch (error.code()) {
    case kInvalidArgument:
      return 400;
    case kNotFound:
      return 404;
    case kResourceExhausted:
      return IsOverload(error) ? 429 : 413;
    case kUnimplemented:
      return 501;
    case kUnavailable:
      return 503;
    case kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

Response ErrorResponse(int status, std::string_view message) {
  JsonWriter json;
  json.Object([&] { json.Key("error").Write(message); });
  return {status, std::move(json).Finish() + "\n"};
}

Response ErrorResponse(const absl::Status& error) {
  return ErrorResponse(StatusOf(error), error.message());
}

absl::Status AppendToBody(std::string_view more, size_t limit, std::string& body,
                          ByteBudget::Hold& hold) {
  if (body.size() + more.size() > limit) return BodyTooLarge(limit);
  ABSL_RETURN_IF_ERROR(hold.Grow(std::ssize(more)));
  body += more;
  return absl::OkStatus();
}

absl::Status BodyTooLarge(size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat("the body is longer than the server's limit of ", limit,
                   " bytes; send smaller batches, or raise its max-body"));
}

const char* StatusText(int status) {
  constexpr std::pair<int, const char*> kTexts[] = {{200, "OK"},
                                                    {400, "Bad Request"},
                                                    {404, "Not Found"},
                                                    {405, "Method Not Allowed"},
                                                    {408, "Request Timeout"},
                                                    {413, "Content Too Large"},
                                                    {415, "Unsupported Media Type"},
                                                    {429, "Too Many Requests"},
                                                    {501, "Not Implemented"},
                                                    {503, "Service Unavailable"},
                                                    {504, "Gateway Timeout"}};
  for (const auto& [number, text] : kTexts) {
    if (number == status) return text;
  }
  return "Error";
}

}  // namespace regraft::serving::http
