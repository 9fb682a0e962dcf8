#include "regraft/serialization/requests/syntax_error.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/requests/bare_floats.h"
#include "regraft/serialization/requests/request_limit.h"

namespace regraft::request {
namespace {

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

// Reads all of `value`. After an error, `keys` lead to where it is.
error_code Walk(ondemand::value value, size_t depth, std::vector<std::string_view>& keys) {
  if (depth >= kMaxJsonDepth) return simdjson::DEPTH_ERROR;
  ondemand::json_type type;
  SIMDJSON_TRY(value.type().get(type));
  ondemand::value inner;
  switch (type) {
    case ondemand::json_type::object:
      for (auto field : value.get_object()) {
        std::string_view key;
        SIMDJSON_TRY(field.escaped_key().get(key));
        keys.push_back(key);
        SIMDJSON_TRY(field.value().get(inner));
        SIMDJSON_TRY(Walk(inner, depth + 1, keys));
        keys.pop_back();
      }
      return simdjson::SUCCESS;
    case ondemand::json_type::array:
      for (auto item : value.get_array()) {
        SIMDJSON_TRY(item.get(inner));
        SIMDJSON_TRY(Walk(inner, depth + 1, keys));
      }
      return simdjson::SUCCESS;
    case ondemand::json_type::number:
      return value.get_number().error();
    case ondemand::json_type::string:
      return value.get_string().error();
    case ondemand::json_type::boolean:
      return value.get_bool().error();
    default:
      return value.is_null().error()             ? simdjson::TAPE_ERROR
             : type == ondemand::json_type::null ? simdjson::SUCCESS
                                                 : simdjson::TAPE_ERROR;
  }
}

struct Fault {
  size_t offset = 0;
  std::string field;
  bool is_after_the_end = false;
};

// The parser that is fast on sound requests does not say where it stopped, but this one does.
std::optional<Fault> FindFault(std::string_view json) {
  const simdjson::padded_string text(json);
  ondemand::parser parser;
  ondemand::document document;
  ondemand::value root;
  if (parser.iterate(text).get(document) || document.get_value().get(root)) return std::nullopt;
  std::vector<std::string_view> keys;
  const error_code error = Walk(root, 0, keys);
  const char* place = nullptr;
  if (document.current_location().get(place)) return std::nullopt;
  return Fault{static_cast<size_t>(place - text.data()), absl::StrJoin(keys, "."), !error};
}

std::string DescribePlace(const Fault& fault, std::string_view json) {
  const std::string_view before = json.substr(0, fault.offset);
  const auto line = 1 + std::ranges::count(before, '\n');
  return absl::StrCat(fault.field.empty() ? "" : " in '" + fault.field + "'", " near ",
                      line == 1 ? "" : absl::StrCat("line ", line, " of the request, "), "column ",
                      before.size() - before.rfind('\n'));
}

std::string DescribeCause(error_code error) {
  switch (error) {
    case simdjson::DEPTH_ERROR:
      return absl::StrCat("it is nested more than ", kMaxJsonDepth, " deep");
    case simdjson::NUMBER_ERROR:
    case simdjson::BIGINT_ERROR:
      return "a number is malformed, or too large for 64 bits";
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8; save it as UTF-8";
    case simdjson::STRING_ERROR:
    case simdjson::UNESCAPED_CHARS:
    case simdjson::UNCLOSED_STRING:
      return "a string is not closed, or has a bad escape or a control character";
    default:
      return "a comma, colon, bracket or double quote is missing or out of place, or a word is "
             "none of true, false, null, NaN and Infinity";
  }
}

}  // namespace

absl::Status SyntaxError(error_code error, std::string_view json) {
  if (error == simdjson::MEMALLOC) return OutOfMemory();
  const std::string_view start = absl::StripLeadingAsciiWhitespace(json);
  if (!start.starts_with('{') && !start.starts_with('[')) {
    return absl::InvalidArgumentError("not valid JSON: a request starts with { or [");
  }
  const std::optional<Fault> fault = FindFault(ZeroBareFloats(json));
  return absl::InvalidArgumentError(
      absl::StrCat("not valid JSON", fault ? DescribePlace(*fault, json) : "", ": ",
                   fault && fault->is_after_the_end
                       ? "more text follows the request; end each one with a newline"
                       : DescribeCause(error)));
}

}  // namespace regraft::request
