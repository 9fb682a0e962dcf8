#ifndef REGRAFT_GRAPH_IR_SCANNER_H_
#define REGRAFT_GRAPH_IR_SCANNER_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace regraft::ir {

// Reads tokens for the recursive-descent parsers. Every call first skips white space and
// `#` comments. The text must outlive the scanner.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool AtEnd() { return Peek() == '\0' && position_ == text_.size(); }

  std::string_view rest() const { return text_.substr(position_); }

  // The next character, or NUL at the end.
  char Peek();

  // Takes `token` if it is next. A word does not match the start of a longer one.
  bool Consume(std::string_view token);
  absl::Status Expect(std::string_view token);

  // Letters, digits, underscores and dots. Empty if something else is next.
  std::string_view Word();

  // A number as it is written, sign and exponent included.
  std::string_view Number();

  // A string in single or double quotes, with C's escapes.
  absl::StatusOr<std::string> Quoted();

  // Calls `item` for each comma-separated item, then takes `close`. Lists nest only so deep, which
  // bounds the parsers' recursion.
  absl::Status List(std::string_view close, absl::FunctionRef<absl::Status()> item);

  // `message` with the current line and the text that follows.
  absl::Status Error(std::string_view message) const;

 private:
  std::string_view text_;
  size_t position_ = 0;
  int depth_ = 0;
};

// Whether Scanner::Word would read all of `text`.
bool IsWord(std::string_view text);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_SCANNER_H_
