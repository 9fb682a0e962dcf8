#ifndef REGRAFT_SPARSE_MUST_H_
#define REGRAFT_SPARSE_MUST_H_

#include <utility>

#include "absl/log/check.h"
#include "absl/status/statusor.h"

namespace regraft {

// The value of a step that the test relies on.
template <typename T>
T Must(absl::StatusOr<T> result) {
  CHECK_OK(result.status());
  return *std::move(result);
}

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MUST_H_
