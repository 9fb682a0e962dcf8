#include "regraft/serialization/json/json_writer.h"

#include <charconv>
#include <cmath>

#include "absl/strings/str_format.h"
#include "simdjson.h"

namespace regraft {

JsonWriter& JsonWriter::Key(std::string_view key) {
  Write(key);
  text_ += ": ";
  needs_comma_ = false;
  return *this;
}

void JsonWriter::Write(std::string_view text) {
  const bool is_utf8 = simdjson::validate_utf8(text);
  Raw("\"");
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || (byte >= 0x80 && !is_utf8)) {
      absl::StrAppendFormat(&text_, "\\u%04x", byte < 0x20 ? byte : 0xfffd);
      continue;
    }
    if (c == '"' || c == '\\') text_ += '\\';
    text_ += c;
  }
  text_ += '"';
}

void JsonWriter::Write(double number) {
  if (std::isnan(number)) return Write("NaN");
  if (std::isinf(number)) return Write(number > 0 ? "Infinity" : "-Infinity");
  char buffer[32];
  const std::string_view digits(buffer, std::to_chars(buffer, buffer + sizeof buffer, number).ptr);
  Raw(digits);
  if (digits.find_first_of(".e") == std::string_view::npos) text_ += ".0";
}

void JsonWriter::Raw(std::string_view json) {
  if (std::exchange(needs_comma_, true)) text_ += ", ";
  text_ += json;
}

void JsonWriter::Open(char bracket) {
  Raw({&bracket, 1});
  needs_comma_ = false;
}

void JsonWriter::Close(char bracket) {
  text_ += bracket;
  needs_comma_ = true;
}

}  // namespace regraft
