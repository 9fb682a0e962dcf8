#ifndef REGRAFT_PYTHON_RUNTIME_FAILURE_H_
#define REGRAFT_PYTHON_RUNTIME_FAILURE_H_

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"

namespace regraft::python {

namespace nb = nanobind;

// Thrown, it reaches Python as `Failure(code, message, row, column)`, which `regraft` turns into
// one of its own exceptions.
struct Failure {
  absl::Status status;
};

inline void Check(absl::Status status) {
  if (!status.ok()) throw Failure{std::move(status)};
}

template <typename T>
T Take(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Messages quote files and requests, which need not be UTF-8.
inline nb::object ToText(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), text.size(), "backslashreplace"));
}

}  // namespace regraft::python

#endif  // REGRAFT_PYTHON_RUNTIME_FAILURE_H_
