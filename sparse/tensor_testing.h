// Tensor literals and matchers for tests.

#ifndef REGRAFT_SPARSE_TENSOR_TESTING_H_
#define REGRAFT_SPARSE_TENSOR_TESTING_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ATen/core/Formatting.h"
#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "gmock/gmock.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/must.h"  // IWYU pragma: export

namespace regraft {

template <typename T>
at::Tensor VectorOf(const std::vector<T>& elements) {
  at::Tensor tensor = NewHostTensor({std::ssize(elements)}, c10::CppTypeToScalarType<T>::value);
  std::ranges::copy(elements, MutableElements<T>(tensor).begin());
  return tensor;
}

inline at::Tensor Longs(const std::vector<int64_t>& elements) { return VectorOf(elements); }
inline at::Tensor Ints(const std::vector<int32_t>& elements) { return VectorOf(elements); }
inline at::Tensor Floats(const std::vector<float>& elements) { return VectorOf(elements); }

// Floats that count up from `first`.
inline at::Tensor Counting(at::IntArrayRef sizes, float first = 0) {
  at::Tensor tensor = NewHostTensor(sizes, at::kFloat);
  for (float& element : MutableElements<float>(tensor)) element = first++;
  return tensor;
}

// The same dtype, shape and elements, or both undefined.
MATCHER_P(TensorEq, expected, "") {
  if (!arg.defined() || !expected.defined()) return arg.defined() == expected.defined();
  return arg.dtype() == expected.dtype() && arg.equal(expected);
}

// A StatusOr that holds an invalid-argument error with `message` in it.
MATCHER_P(IsRefusal, message, "") {
  *result_listener << "whose status is " << arg.status();
  return absl::IsInvalidArgument(arg.status()) &&
         absl::StrContains(arg.status().message(), message);
}

}  // namespace regraft

#endif  // REGRAFT_SPARSE_TENSOR_TESTING_H_
