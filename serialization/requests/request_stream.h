#ifndef REGRAFT_SERIALIZATION_REQUESTS_REQUEST_STREAM_H_
#define REGRAFT_SERIALIZATION_REQUESTS_REQUEST_STREAM_H_

#include <cstddef>
#include <istream>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace regraft {

// Cuts JSON Lines into requests, as people save them: with a byte-order mark, CRLF, blank lines, or
// a request spread over several lines. It never reads past the line that ends a request.
class RequestStream {
 public:
  enum class Lines { kOne, kSeveral };  // How many a request may take.

  explicit RequestStream(std::istream& input, Lines lines = Lines::kSeveral)
      : input_(input), lines_(lines) {}

  // The next request's text, not yet parsed. Nothing at the end of the input.
  absl::StatusOr<std::optional<std::string>> Next();

  // The line on which the latest request starts.
  size_t line() const { return first_line_; }

 private:
  absl::StatusOr<std::optional<std::string>> ReadRequest();

  std::istream& input_;
  Lines lines_;
  size_t lines_read_ = 0;
  size_t first_line_ = 0;
};

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_REQUESTS_REQUEST_STREAM_H_
