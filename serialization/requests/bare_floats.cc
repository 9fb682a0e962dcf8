#include "regraft/serialization/requests/bare_floats.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"

namespace regraft::request {
namespace {

// The length of the string, word or single other character that `json` starts with.
size_t TokenSize(std::string_view json) {
  if (json[0] != '"')
    return std::clamp<size_t>(json.find_first_of("\"[]{},: \t\r\n"), 1, json.size());
  size_t end = 1;
  while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
  return std::min(end + 1, json.size());
}

std::string Replace(std::string_view json,
                    absl::FunctionRef<std::string(std::string_view)> replacement) {
  std::string result;
  result.reserve(json.size());
  while (!json.empty()) {
    const std::string_view token = json.substr(0, TokenSize(json));
    json.remove_prefix(token.size());
    if (token == "NaN" || token == "Infinity" || token == "-Infinity") {
      result += replacement(token);
    } else {
      result += token;
    }
  }
  return result;
}

}  // namespace

std::string QuoteBareFloats(std::string_view json) {
  return Replace(json, [](std::string_view word) { return absl::StrCat("\"", word, "\""); });
}

std::string ZeroBareFloats(std::string_view json) {
  return Replace(json,
                 [](std::string_view word) { return "0" + std::string(word.size() - 1, ' '); });
}

}  // namespace regraft::request
