#include "regraft/serialization/requests/parse_json.h"

#include "regraft/serialization/json/json_reader.h"
#include "regraft/serialization/requests/bare_floats.h"
#include "regraft/serialization/requests/syntax_error.h"

namespace regraft::request {

absl::StatusOr<simdjson::dom::element> ParseJson(std::string_view json,
                                                 simdjson::dom::parser& parser) {
  simdjson::dom::element root;
  simdjson::error_code error = simdjson::SUCCESS;
  if (parser.max_depth() != kMaxJsonDepth) error = parser.allocate(json.size(), kMaxJsonDepth);
  if (!error) error = parser.parse(json.data(), json.size()).get(root);
  if (error && error != simdjson::MEMALLOC) {
    error = parser.parse(QuoteBareFloats(json)).get(root);
  }
  if (!error) return root;
  if (error == simdjson::MEMALLOC)
    parser = simdjson::dom::parser();  // Frees the buffers that it did get.
  return SyntaxError(error, json);
}

}  // namespace regraft::request
