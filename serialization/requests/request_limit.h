#ifndef REGRAFT_SERIALIZATION_REQUESTS_REQUEST_LIMIT_H_
#define REGRAFT_SERIALIZATION_REQUESTS_REQUEST_LIMIT_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace regraft::request {

// Parsing can take twenty times the text's size in memory.
inline constexpr size_t kMaxBytes = 256 << 20;

inline absl::Status CheckSize(size_t bytes) {
  if (bytes <= kMaxBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("the request is longer than ", kMaxBytes >> 20,
                                                   " MiB; split it into smaller batches"));
}

inline absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError(
      "the process ran out of memory while reading the request; split it into smaller batches, or "
      "give the process more memory");
}

}  // namespace regraft::request

#endif  // REGRAFT_SERIALIZATION_REQUESTS_REQUEST_LIMIT_H_
