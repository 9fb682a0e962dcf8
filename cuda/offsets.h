#ifndef REGRAFT_CUDA_OFFSETS_H_
#define REGRAFT_CUDA_OFFSETS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "regraft/cuda/kernels/operands.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// Which running sums of n terms to keep.
enum class Sums {
  kComplete,   // All n + 1, which makes offsets of lengths.
  kExclusive,  // All but the total.
  kInclusive,  // All but the leading 0.
};

// Writes the running sums of each row of a matrix on the device, in the type of its terms. A sum
// that overflows is an error, so this waits.
absl::Status RunningSums(Integers terms, int64_t rows, int64_t columns, Sums sums, void* out,
                         Stream& stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_OFFSETS_H_
