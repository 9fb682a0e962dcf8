#ifndef REGRAFT_SERVING_SERVICE_OVERLOAD_H_
#define REGRAFT_SERVING_SERVICE_OVERLOAD_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/cord.h"

// kResourceExhausted has two meanings, which HTTP tells apart: a request is too large for good, or
// the server is too busy for now.
namespace regraft::serving {

inline constexpr std::string_view kOverloadPayload = "regraft/overload";

inline absl::Status OverloadError(std::string_view message) {
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kOverloadPayload, absl::Cord());
  return status;
}

inline bool IsOverload(const absl::Status& status) {
  return status.GetPayload(kOverloadPayload).has_value();
}

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_SERVICE_OVERLOAD_H_
