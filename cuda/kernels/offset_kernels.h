// Kernels that make offsets, and that number ids by them.

#ifndef REGRAFT_CUDA_KERNELS_OFFSET_KERNELS_H_
#define REGRAFT_CUDA_KERNELS_OFFSET_KERNELS_H_

#include <cstdint>

#include "regraft/cuda/kernels/grid.h"
#include "regraft/cuda/kernels/operands.h"
#include "regraft/cuda/kernels/portable.h"

namespace regraft::cuda {

// Writes 0 and then every running sum of `terms`, modulo 2^64. Its threads must cooperate, so it is
// the one kernel that is not ours: CUB's scan on a GPU, and the standard library's on the host.
struct Scan {
  // What an exclusive scan of `count + 1` items reads.
  REGRAFT_DEVICE uint64_t operator()(int64_t i) const { return i < count ? terms[i] : 0; }

  Integers terms;
  int64_t count = 0;
  uint64_t* sums = nullptr;
};

// Turns a Scan of a whole matrix into each row's own running sums, and reports any that overflows.
// There is a thread for each of a row's `columns + 1` sums, of which `kept` from `first` are
// stored.
struct RowSumsKernel {
  REGRAFT_DEVICE void operator()(int64_t thread) const {
    const int64_t row = thread / (columns + 1);
    const int64_t column = thread - row * (columns + 1);
    const uint64_t* row_sums = sums + row * columns;
    const auto base = Load<uint64_t>(row_sums);
    const uint64_t sum = Load<uint64_t>(row_sums + column) - base;
    if (column > 0) {
      // An addition overflowed if the result's sign is that of neither operand.
      const uint64_t previous = Load<uint64_t>(row_sums + column - 1) - base;
      if (((sum ^ previous) & (sum ^ (sum - previous))) >> 63) errors->Report(thread);
    }

    if (column < first || column >= first + kept) return;
    const int64_t index = row * kept + column - first;
    if (is_int64) return Store(sum, static_cast<int64_t*>(out) + index);
    if (static_cast<int64_t>(sum) != static_cast<int32_t>(sum)) errors->Report(thread);
    Store(static_cast<int32_t>(sum), static_cast<int32_t*>(out) + index);
  }

  int64_t threads = 0;
  const uint64_t* sums = nullptr;
  int64_t columns = 0;
  int64_t first = 0;
  int64_t kept = 0;
  void* out = nullptr;
  bool is_int64 = true;
  ErrorRecord* errors = nullptr;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_OFFSET_KERNELS_H_
