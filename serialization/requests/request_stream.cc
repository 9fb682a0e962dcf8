#include "regraft/serialization/requests/request_stream.h"

#include <cstdint>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace regraft {
namespace {

// How many more brackets `line` opens than it closes. No string spans lines.
int64_t BracketBalance(std::string_view line) {
  int64_t balance = 0;
  bool in_string = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      i += c == '\\';
    } else {
      balance += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
  }
  return balance;
}

}  // namespace

absl::StatusOr<std::optional<std::string>> RequestStream::Next() {
  std::string request;
  int64_t depth = 0;
  for (std::string raw; std::getline(input_, raw);) {
    ++lines_read_;
    const std::string_view line =
        absl::StripAsciiWhitespace(absl::StripPrefix(raw, "\xEF\xBB\xBF"));
    if (line.empty()) continue;
    const bool is_first = request.empty();
    if (is_first) first_line_ = lines_read_;
    if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
      return absl::InvalidArgumentError("the input is UTF-16; save it as UTF-8");
    }
    if (request.size() + line.size() > kMaxRequestBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("the request is longer than ",
                                                       kMaxRequestBytes,
                                                       " bytes; split it into smaller batches"));
    }
    absl::StrAppend(&request, line, "\n");
    depth += BracketBalance(line);
    // A first line that does not invite a second was cut short. Waiting would hang its sender.
    const bool invites_more = std::string_view("{[,:").find(line.back()) != std::string_view::npos;
    if (depth <= 0 || (is_first && !invites_more)) return request;
  }
  if (input_.bad()) return absl::DataLossError("cannot read the input");
  return request.empty() ? std::nullopt : std::optional(std::move(request));
}

}  // namespace regraft
