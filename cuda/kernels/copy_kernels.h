// Kernels that move elements of any type. A thread moves one unit, of up to 16 bytes.

#ifndef REGRAFT_CUDA_KERNELS_COPY_KERNELS_H_
#define REGRAFT_CUDA_KERNELS_COPY_KERNELS_H_

#include <cstddef>
#include <cstdint>

#include "regraft/cuda/kernels/grid.h"
#include "regraft/cuda/kernels/portable.h"

namespace regraft::cuda {

template <typename Unit>
REGRAFT_DEVICE void CopyOrZero(const std::byte* from, std::byte* to) {
  Store(from ? Load<Unit>(from) : Unit{}, to);
}

// Writes zeros if `from` is null.
REGRAFT_DEVICE void CopyUnit(const std::byte* from, std::byte* to, int unit_bytes) {
  switch (unit_bytes) {
    case 16:
      return CopyOrZero<Array<uint32_t, 4>>(from, to);
    case 8:
      return CopyOrZero<uint64_t>(from, to);
    case 4:
      return CopyOrZero<uint32_t>(from, to);
    case 2:
      return CopyOrZero<uint16_t>(from, to);
    default:
      return CopyOrZero<uint8_t>(from, to);
  }
}

// Copies rectangles whose destinations do not overlap. Regrouping has one for each key's columns,
// and permuting a jagged tensor has one of a single row for each key's values.
struct CopyKernel {
  struct Job {
    int64_t first_thread = 0;
    const std::byte* from = nullptr;  // Null for zeros.
    int64_t from_stride = 0;
    const int64_t* from_rows = nullptr;  // Which row each takes. Null for its own.
    std::byte* to = nullptr;
    int64_t to_stride = 0;
    int64_t units_per_row = 0;
    int unit_bytes = 1;
  };

  REGRAFT_DEVICE void operator()(int64_t thread) const {
    const Job job = jobs[FindJob(jobs, num_jobs, thread)];
    const int64_t row = (thread - job.first_thread) / job.units_per_row;
    const int64_t byte = (thread - job.first_thread - row * job.units_per_row) * job.unit_bytes;
    const int64_t from_row = job.from_rows ? Load<int64_t>(job.from_rows + row) : row;
    CopyUnit(job.from ? job.from + from_row * job.from_stride + byte : nullptr,
             job.to + row * job.to_stride + byte, job.unit_bytes);
  }

  int64_t threads = 0;
  const Job* jobs = nullptr;
  int64_t num_jobs = 0;
};

// Jagged rows to [batch, a length per level..., row], cut or padded.
struct PadKernel {
  static constexpr int kMaxLevels = 5;

  struct Level {
    const int64_t* offsets = nullptr;
    int64_t dense_rows_per_entry = 0;  // The product of the inner levels' lengths.
  };

  REGRAFT_DEVICE void operator()(int64_t thread) const {
    const int64_t dense_row = thread / units_per_row;
    const int64_t byte = thread * unit_bytes;
    const int64_t row = FindRow(dense_row);
    const std::byte* from =
        row < 0 ? padding + byte % kVectorBytes : values + (byte + (row - dense_row) * row_bytes());
    CopyUnit(from, out + byte, unit_bytes);
  }

  REGRAFT_DEVICE int64_t row_bytes() const { return units_per_row * unit_bytes; }

  // The row of `values` that goes to a dense row, or -1.
  REGRAFT_DEVICE int64_t FindRow(int64_t dense_row) const {
    int64_t bag = dense_row / dense_rows_per_bag;
    int64_t rest = dense_row - bag * dense_rows_per_bag;
    for (int i = 0; i < num_levels; ++i) {
      const Level& level = levels[i];
      const int64_t position = rest / level.dense_rows_per_entry;
      rest -= position * level.dense_rows_per_entry;
      const int64_t entry = Load<int64_t>(level.offsets + bag) + position;
      if (entry >= Load<int64_t>(level.offsets + bag + 1)) return -1;
      bag = entry;
    }
    return bag;
  }

  int64_t threads = 0;
  const std::byte* values = nullptr;
  const std::byte* padding = nullptr;  // The padding element, repeated to fill kVectorBytes.
  std::byte* out = nullptr;
  Level levels[kMaxLevels];
  int num_levels = 0;
  int64_t dense_rows_per_bag = 0;
  int64_t units_per_row = 0;
  int unit_bytes = 1;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_COPY_KERNELS_H_
