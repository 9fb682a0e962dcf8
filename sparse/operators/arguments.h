// Checks of operator arguments. They throw c10::Error, as operators do; whoever calls the operator
// adds its name.

#ifndef REGRAFT_SPARSE_OPERATORS_ARGUMENTS_H_
#define REGRAFT_SPARSE_OPERATORS_ARGUMENTS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/types/span.h"

namespace regraft::operators {

// A CPU tensor of at least `min_dims` dimensions, made contiguous.
at::Tensor ReadTensor(const at::Tensor& tensor, std::string_view name, int64_t min_dims = 1);

// The elements of an int32 or int64 tensor of `dims` dimensions.
std::vector<int64_t> ReadIntegers(const at::Tensor& tensor, std::string_view name,
                                  int64_t dims = 1);

// A vector of integers in [0, size).
std::vector<int64_t> ReadIndices(const at::Tensor& tensor, std::string_view name, int64_t size);

// A vector of integers in [0, limit] that is not empty and never falls.
std::vector<int64_t> ReadOffsets(const at::Tensor& tensor, std::string_view name, int64_t limit);

// An int32 or int64 tensor of `integers`, each of which must fit.
at::Tensor WriteIntegers(absl::Span<const int64_t> integers, at::IntArrayRef sizes,
                         at::ScalarType dtype);

int64_t CheckedAdd(int64_t a, int64_t b);

// Throws unless libtorch's allocator, which a request's memory limit watches, would grant a matrix
// of int64. For vectors that can be far larger than the operands.
void CheckRoomForIntegers(int64_t rows, int64_t columns = 1);

}  // namespace regraft::operators

#endif  // REGRAFT_SPARSE_OPERATORS_ARGUMENTS_H_
