#ifndef REGRAFT_SERIALIZATION_JSON_JSON_WRITER_H_
#define REGRAFT_SERIALIZATION_JSON_JSON_WRITER_H_

#include <concepts>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace regraft {

// Writes JSON on one line, spaced as Python's `json.dumps` spaces it.
//
//   json.Object([&] { json.Key("shape").Array(sizes); });
class JsonWriter {
 public:
  JsonWriter& Key(std::string_view key);

  void Null() { Raw("null"); }
  void Write(std::string_view text);  // Bytes that are not UTF-8 become U+FFFD.
  void Write(const char* text) { Write(std::string_view(text)); }
  // The shortest digits that read back exactly. JSON has no number for "NaN", "Infinity" and
  // "-Infinity", so those are strings.
  void Write(double number);
  template <std::integral Int>
  void Write(Int number) {
    if constexpr (std::same_as<Int, bool>) {
      Raw(number ? "true" : "false");
    } else {
      Raw(std::to_string(number));
    }
  }

  // `contents` writes the fields or the items.
  template <std::invocable Contents>
  void Object(Contents&& contents) {
    Open('{');
    contents();
    Close('}');
  }
  template <std::invocable Contents>
  void Array(Contents&& contents) {
    Open('[');
    contents();
    Close(']');
  }
  template <std::ranges::range Range>
  void Array(const Range& items) {
    Array([&] {
      for (const auto& item : items) Write(item);
    });
  }

  // A value that is JSON already.
  void Raw(std::string_view json);

  // Makes room for that much more text, so that a long one is not copied as it grows.
  void Reserve(size_t bytes) { text_.reserve(text_.size() + bytes); }

  std::string Finish() && { return std::move(text_); }

 private:
  void Open(char bracket);
  void Close(char bracket);

  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_JSON_JSON_WRITER_H_
