#include "regraft/serialization/requests/request_id.h"

#include "absl/strings/ascii.h"
#include "simdjson.h"

namespace regraft::request {

std::optional<std::string> FindId(std::string_view request, std::string_view field) {
  namespace json = simdjson::ondemand;
  const simdjson::padded_string text(request);
  json::parser parser;
  json::document document;
  json::object fields;
  if (parser.iterate(text).get(document) || document.get(fields)) return std::nullopt;
  for (auto entry : fields) {
    std::string_view key;
    json::value id;
    if (entry.unescaped_key().get(key) || entry.value().get(id)) break;
    if (key != field) continue;
    const std::string_view token = absl::StripTrailingAsciiWhitespace(id.raw_json_token());
    if (!id.get_string().error() || !id.get_double().error()) return std::string(token);
    break;
  }
  return std::nullopt;
}

}  // namespace regraft::request
