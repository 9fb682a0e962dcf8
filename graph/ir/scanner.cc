#include "regraft/graph/ir/scanner.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace regraft::ir {
namespace {

constexpr int kMaxDepth = 100;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

}  // namespace

bool IsWord(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, IsWordCharacter);
}

char Scanner::Peek() {
  while (position_ < text_.size()) {
    const char next = text_[position_];
    if (next != '#' && !absl::ascii_isspace(next)) return next;
    position_ = next == '#' ? std::min(text_.find('\n', position_), text_.size()) : position_ + 1;
  }
  return '\0';
}

bool Scanner::Consume(std::string_view token) {
  Peek();
  if (!text_.substr(position_).starts_with(token)) return false;
  const size_t end = position_ + token.size();
  if (IsWordCharacter(token.back()) && IsWord(text_.substr(end, 1))) return false;
  position_ = end;
  return true;
}

absl::Status Scanner::Expect(std::string_view token) {
  return Consume(token) ? absl::OkStatus() : Error(absl::StrCat("expected '", token, "'"));
}

std::string_view Scanner::Word() {
  Peek();
  const size_t start = position_;
  while (position_ < text_.size() && IsWordCharacter(text_[position_])) ++position_;
  return text_.substr(start, position_ - start);
}

std::string_view Scanner::Number() {
  Peek();
  const size_t start = position_;
  for (; position_ < text_.size(); ++position_) {
    const char next = text_[position_];
    const bool sign_fits = position_ == start || text_[position_ - 1] == 'e';
    if (!IsWordCharacter(next) && !(sign_fits && (next == '-' || next == '+'))) break;
  }
  return text_.substr(start, position_ - start);
}

absl::StatusOr<std::string> Scanner::Quoted() {
  const char quote = Peek();
  if (quote != '"' && quote != '\'') return Error("expected a quoted string");
  size_t end = position_ + 1;
  while (end < text_.size() && text_[end] != quote) end += text_[end] == '\\' ? 2 : 1;
  if (end >= text_.size()) return Error("a string is not closed");
  std::string result;
  if (!absl::CUnescape(text_.substr(position_ + 1, end - position_ - 1), &result)) {
    return Error("a string has a bad escape");
  }
  position_ = end + 1;
  return result;
}

absl::Status Scanner::List(std::string_view close, absl::FunctionRef<absl::Status()> item) {
  if (Consume(close)) return absl::OkStatus();
  if (++depth_ > kMaxDepth) return Error(absl::StrCat("nested more than ", kMaxDepth, " deep"));
  do {
    ABSL_RETURN_IF_ERROR(item());
  } while (Consume(","));
  --depth_;
  return Expect(close);
}

absl::Status Scanner::Error(std::string_view message) const {
  const auto line = 1 + std::ranges::count(text_.substr(0, position_), '\n');
  const std::string_view rest = text_.substr(position_, 24);
  return absl::InvalidArgumentError(absl::StrCat(
      "line ", line, ": ", message, " at '", absl::CEscape(rest.substr(0, rest.find('\n'))), "'"));
}

}  // namespace regraft::ir
