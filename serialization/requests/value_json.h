#ifndef REGRAFT_SERIALIZATION_REQUESTS_VALUE_JSON_H_
#define REGRAFT_SERIALIZATION_REQUESTS_VALUE_JSON_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/value.h"

namespace regraft {

enum class JsonStyle {
  kExact,  // A tensor is `{"dtype", "shape", "data"}`, and a keyed jagged tensor is flat.
  kBrief,  // Nested arrays, and a list of bags for each feature, wherever those lose nothing.
};

// An answer or a request as one line of JSON, in the forms of docs/cli.md.
absl::StatusOr<std::string> ToJson(const Value& value, JsonStyle style = JsonStyle::kExact);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_REQUESTS_VALUE_JSON_H_
