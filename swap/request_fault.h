#ifndef REGRAFT_SWAP_REQUEST_FAULT_H_
#define REGRAFT_SWAP_REQUEST_FAULT_H_

#include "absl/status/status.h"

namespace regraft::swap {

// Whether a request failed through what it holds, so that the next one may well succeed. Any other
// failure is the model's or its store's.
inline bool IsRequestsFault(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status);
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_REQUEST_FAULT_H_
