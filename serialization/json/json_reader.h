#ifndef REGRAFT_SERIALIZATION_JSON_JSON_READER_H_
#define REGRAFT_SERIALIZATION_JSON_JSON_READER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace regraft {

// JSON is read by recursion, which this bounds.
inline constexpr size_t kMaxJsonDepth = 200;

class JsonDocument;

// A value in a JsonDocument, which must outlive it.
//
// Reading a field that is missing, or as a type that it is not, gives an empty value and records an
// error in the document. So code can read straight through a schema and check status() once.
class Json {
 public:
  using Field = std::pair<std::string_view, Json>;

  bool is_null() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  bool Bool() const;
  int64_t Int() const;
  double Double() const;
  std::string_view String() const;
  std::vector<Json> Items() const;
  std::vector<Field> Fields() const;
  std::vector<int64_t> Ints() const;
  std::vector<std::string> Strings() const;

  // The only field of an object: how a union is written.
  Field Choice() const;

  // These take time linear in the size of the object or array.
  Json operator[](std::string_view key) const;
  Json At(size_t index) const;
  // Nothing, and no error, if the field is missing or null.
  std::optional<Json> Find(std::string_view key) const;

  // The value without white space.
  std::string Text() const;

  // Records that this value is wrong, unless an error has been recorded already.
  void Fail(std::string_view problem) const;
  void Fail(const absl::Status& error) const;

 private:
  friend class JsonDocument;
  struct State;
  using Handle = std::array<uint64_t, 2>;  // Hides simdjson, whose header is slow to compile.

  Json(State* state, Handle handle, std::string_view name)
      : state_(state), handle_(handle), name_(name) {}

  template <typename T>
  T Get(std::string_view wanted) const;
  Json Null() const;

  State* state_;
  Handle handle_;
  std::string_view name_;  // Of the nearest field, for messages.
};

class JsonDocument {
 public:
  // An error's message can follow "the text is ". kResourceExhausted is no fault of the text's.
  static absl::StatusOr<JsonDocument> Parse(std::string_view text);

  Json root() const;

  // The first error met while reading.
  const absl::Status& status() const;

 private:
  std::shared_ptr<Json::State> state_;
};

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_JSON_JSON_READER_H_
