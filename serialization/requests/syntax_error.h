#ifndef REGRAFT_SERIALIZATION_REQUESTS_SYNTAX_ERROR_H_
#define REGRAFT_SERIALIZATION_REQUESTS_SYNTAX_ERROR_H_

#include <string_view>

#include "absl/status/status.h"
#include "simdjson.h"

namespace regraft::request {

// Says why and where `json` failed to parse with `error`, in the words of whoever wrote it. Its
// bare floats are not at fault.
absl::Status SyntaxError(simdjson::error_code error, std::string_view json);

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_SYNTAX_ERROR_H_
