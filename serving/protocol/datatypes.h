#ifndef REGRAFT_SERVING_PROTOCOL_DATATYPES_H_
#define REGRAFT_SERVING_PROTOCOL_DATATYPES_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "c10/core/ScalarType.h"

namespace regraft::serving {

struct Datatype {
  std::string_view name;
  c10::ScalarType dtype;  // Undefined for text.
  std::string_view config_name;
  int config_number;
};

// Null if the protocol has none.
const Datatype* DatatypeOf(c10::ScalarType dtype);

absl::StatusOr<c10::ScalarType> ParseDatatype(std::string_view name);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_PROTOCOL_DATATYPES_H_
