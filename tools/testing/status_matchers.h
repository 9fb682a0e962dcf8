#ifndef REGRAFT_TOOLS_TESTING_STATUS_MATCHERS_H_
#define REGRAFT_TOOLS_TESTING_STATUS_MATCHERS_H_

#include <string>

#include "absl/status/status_matchers.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"

namespace regraft {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr that is an error and mentions `text`. Abseil's StatusIs would do,
// but its packaged build lacks the library behind it.
MATCHER_P(Refuses, text, std::string("is an error that mentions: ") + text) {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() && status.message().find(text) != std::string::npos;
}

}  // namespace regraft

#endif  // REGRAFT_TOOLS_TESTING_STATUS_MATCHERS_H_
