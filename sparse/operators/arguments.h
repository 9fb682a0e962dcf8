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

// A vector of offsets, which is not empty, for CutBag to check as it goes.
std::vector<int64_t> ReadUncheckedOffsets(const at::Tensor& tensor, std::string_view name);

// A vector of integers in [0, limit] that is not empty and never falls.
std::vector<int64_t> ReadOffsets(const at::Tensor& tensor, std::string_view name, int64_t limit);

// 0 and then every running sum of `terms`.
std::vector<int64_t> RunningSums(absl::Span<const int64_t> terms);

// The offsets of bags that have these lengths, none of which may be negative.
std::vector<int64_t> OffsetsOf(absl::Span<const int64_t> lengths, std::string_view name);

// Consecutive rows.
struct Run {
  int64_t first = 0;
  int64_t count = 0;
};

// The rows of a bag that is cut to `max_length`. Only they must be among the `num_rows`: as in
// FBGEMM, offsets may reach past the values where nothing is read, and a bag whose offsets fall is
// empty. `offsets` must have the bag.
Run CutBag(absl::Span<const int64_t> offsets, int64_t bag, int64_t max_length, int64_t num_rows);

// An int32 or int64 tensor of `integers`, each of which must fit.
at::Tensor WriteIntegers(absl::Span<const int64_t> integers, at::IntArrayRef sizes,
                         at::ScalarType dtype);

int64_t CheckedAdd(int64_t a, int64_t b);
int64_t CheckedMultiply(int64_t a, int64_t b);

// Throws unless libtorch's allocator, which a request's memory limit watches, would grant a matrix
// of int64. For vectors that can be far larger than the operands.
void CheckRoomForIntegers(int64_t rows, int64_t columns = 1);

}  // namespace regraft::operators

#endif  // REGRAFT_SPARSE_OPERATORS_ARGUMENTS_H_
