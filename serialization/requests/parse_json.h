#ifndef REGRAFT_SERIALIZATION_REQUESTS_PARSE_JSON_H_
#define REGRAFT_SERIALIZATION_REQUESTS_PARSE_JSON_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "simdjson.h"

namespace regraft::request {

// Parses a request, which may have bare floats. The result is valid until `parser` is used again.
absl::StatusOr<simdjson::dom::element> ParseJson(std::string_view json,
                                                 simdjson::dom::parser& parser);

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_PARSE_JSON_H_
