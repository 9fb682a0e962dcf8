#include "regraft/serialization/requests/request_stream.h"

#include <array>
#include <cstdint>
#include <new>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "regraft/serialization/requests/request_limit.h"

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

// Like std::getline, but it gives up on a line once that is too long for a request.
bool ReadLine(std::istream& input, std::string& line) {
  line.clear();
  for (std::array<char, 4096> chunk; line.size() <= request::kMaxBytes; input.clear()) {
    input.getline(chunk.data(), chunk.size());
    line.append(chunk.data(), input.gcount() - input.good());  // Without the newline.
    if (input.rdstate() != std::ios::failbit) return input.good() || !line.empty();
  }
  return true;
}

bool IsUtf16(std::string_view line) {
  return line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF") ||
         absl::StrContains(line.substr(0, 2), '\0');
}

}  // namespace

absl::StatusOr<std::optional<std::string>> RequestStream::Next() {
  first_line_ = lines_read_ + 1;
  try {
    return ReadRequest();
  } catch (const std::bad_alloc&) {
    return request::OutOfMemory();
  }
}

absl::StatusOr<std::optional<std::string>> RequestStream::ReadRequest() {
  std::string request;
  int64_t depth = 0;
  for (std::string raw; ReadLine(input_, raw);) {
    ++lines_read_;
    const bool is_first = request.empty();
    const std::string_view line =
        absl::StripTrailingAsciiWhitespace(absl::StripPrefix(raw, "\xEF\xBB\xBF"));
    ABSL_RETURN_IF_ERROR(request::CheckSize(request.size() + raw.size())).SetAppend()
        << (absl::StripLeadingAsciiWhitespace(is_first ? line : request).starts_with('[')
                ? ", or if it is an array of requests, write one request on each line"
                : "");
    if (is_first && line.empty()) {
      ++first_line_;
      continue;
    }
    if (IsUtf16(line)) return absl::InvalidArgumentError("the input is UTF-16; save it as UTF-8");
    absl::StrAppend(&request, is_first ? "" : "\n", line);
    if (lines_ == Lines::kOne) return request;
    depth += BracketBalance(line);
    // A first line that does not invite a second was cut short. Waiting would hang its sender.
    if (depth <= 0 || (is_first && !absl::StrContains("{[,:", line.back()))) return request;
  }
  if (input_.bad()) return absl::DataLossError("cannot read the input");
  return request.empty() ? std::nullopt : std::optional(std::move(request));
}

}  // namespace regraft
