#include "regraft/serialization/json/json_reader.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "simdjson.h"

namespace regraft {

namespace dom = simdjson::dom;

struct Json::State {
  static dom::element Open(Handle handle) { return std::bit_cast<dom::element>(handle); }
  static Handle Hide(dom::element element) { return std::bit_cast<Handle>(element); }

  dom::document document;
  dom::document null;  // What a failed read gives.
  absl::Status status;
};

absl::StatusOr<JsonDocument> JsonDocument::Parse(std::string_view text) {
  JsonDocument result;
  result.state_ = std::make_shared<Json::State>();
  dom::parser parser;
  simdjson::error_code error = parser.allocate(text.size() + 4, kMaxJsonDepth);
  if (!error) error = parser.parse_into_document(result.state_->null, "null", 4).error();
  if (!error) {
    error = parser.parse_into_document(result.state_->document, text.data(), text.size()).error();
  }
  if (!error) return result;
  if (error == simdjson::MEMALLOC) {
    return absl::ResourceExhaustedError(
        "too large to parse, since the process is out of memory; give it more");
  }
  if (error == simdjson::DEPTH_ERROR) {
    return absl::InvalidArgumentError(absl::StrCat("nested more than ", kMaxJsonDepth, " deep"));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("not valid JSON: ", simdjson::error_message(error)));
}

Json JsonDocument::root() const {
  return {state_.get(), Json::State::Hide(state_->document.root()), "the top level"};
}

const absl::Status& JsonDocument::status() const { return state_->status; }

template <typename T>
T Json::Get(std::string_view wanted) const {
  T value{};
  if (State::Open(handle_).get(value)) Fail(absl::StrCat("must be ", wanted));
  return value;
}

Json Json::Null() const { return {state_, State::Hide(state_->null.root()), name_}; }

bool Json::is_null() const { return State::Open(handle_).is_null(); }
bool Json::is_string() const { return State::Open(handle_).is_string(); }
bool Json::is_array() const { return State::Open(handle_).is_array(); }
bool Json::is_object() const { return State::Open(handle_).is_object(); }

bool Json::Bool() const { return Get<bool>("true or false"); }
int64_t Json::Int() const { return Get<int64_t>("an integer"); }
double Json::Double() const { return Get<double>("a number"); }
std::string_view Json::String() const { return Get<std::string_view>("a string"); }

std::vector<Json> Json::Items() const {
  std::vector<Json> items;
  const auto array = Get<dom::array>("an array");
  if (!is_array()) return items;
  for (const dom::element item : array) items.push_back({state_, State::Hide(item), name_});
  return items;
}

std::vector<Json::Field> Json::Fields() const {
  std::vector<Field> fields;
  const auto object = Get<dom::object>("an object");
  if (!is_object()) return fields;
  for (const auto [key, value] : object)
    fields.emplace_back(key, Json(state_, State::Hide(value), key));
  return fields;
}

std::vector<int64_t> Json::Ints() const {
  std::vector<int64_t> numbers;
  for (const Json& item : Items()) numbers.push_back(item.Int());
  return numbers;
}

std::vector<std::string> Json::Strings() const {
  std::vector<std::string> strings;
  for (const Json& item : Items()) strings.emplace_back(item.String());
  return strings;
}

Json::Field Json::Choice() const {
  const std::vector<Field> fields = Fields();
  if (fields.size() == 1) return fields[0];
  Fail("must have exactly one field");
  return {"", Null()};
}

Json Json::operator[](std::string_view key) const {
  if (const std::optional<Json> field = Find(key)) return *field;
  Fail(absl::StrCat("must have the field '", key, "'"));
  return Null();
}

Json Json::At(size_t index) const {
  const std::vector<Json> items = Items();
  if (index < items.size()) return items[index];
  Fail(absl::StrCat("must have at least ", index + 1, " items"));
  return Null();
}

std::optional<Json> Json::Find(std::string_view key) const {
  const auto object = Get<dom::object>("an object");
  if (!is_object()) return std::nullopt;
  for (const auto [name, value] : object) {
    if (name == key && !value.is_null()) return Json(state_, State::Hide(value), name);
  }
  return std::nullopt;
}

std::string Json::Text() const { return simdjson::minify(State::Open(handle_)); }

void Json::Fail(std::string_view problem) const {
  if (state_->status.ok())
    Fail(absl::InvalidArgumentError(absl::StrCat("'", name_, "' ", problem)));
}

void Json::Fail(const absl::Status& error) const { state_->status.Update(error); }

}  // namespace regraft
