// Permuting, regrouping and padding. Data is on the device, and may be of any type. What says how
// to move it is on the host, and is trusted. Each call is one upload and one launch, and does not
// wait.

#ifndef REGRAFT_CUDA_COPIES_H_
#define REGRAFT_CUDA_COPIES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// Strides are in bytes.
struct Rectangle {
  const void* from = nullptr;  // Null for zeros.
  int64_t from_stride = 0;
  absl::Span<const int64_t> from_rows;  // Which row each takes. Empty for its own.
  void* to = nullptr;
  int64_t to_stride = 0;
  int64_t rows = 0;
  int64_t row_bytes = 0;
};

// No two destinations overlap.
absl::Status CopyRectangles(absl::Span<const Rectangle> rectangles, Stream& stream);

// The values or the weights of a jagged tensor, and where they go.
struct JaggedCopy {
  const void* from = nullptr;
  void* to = nullptr;
  int64_t row_bytes = 0;
};

// Writes the rows of the keys `picks` end to end, where a key is `bags_per_key` of `lengths`.
absl::Status PermuteKeys(absl::Span<const int64_t> lengths, int64_t bags_per_key,
                         absl::Span<const int64_t> picks, absl::Span<const JaggedCopy> copies,
                         Stream& stream);

// Contiguous matrices of one batch size and element size, and the columns to move between them.
struct Regrouping {
  template <typename Void>
  struct Matrix {
    Void* data = nullptr;
    int64_t width = 0;
  };
  struct Move {
    int64_t input = 0;
    int64_t output = 0;
    int64_t from = 0;
    int64_t to = 0;
    int64_t width = 0;
  };

  std::vector<Matrix<const void>> inputs;
  std::vector<Matrix<void>> outputs;
  std::vector<Move> moves;
  int64_t batch = 0;
  int64_t element_bytes = 0;
};

// A column that several moves write gets the last, and one that none writes is zero.
absl::Status Regroup(const Regrouping& regrouping, Stream& stream);

// Jagged rows, where each vector of offsets delimits the entries of the next and the last one rows.
struct Padding {
  const void* values = nullptr;
  int64_t row_bytes = 0;
  std::vector<std::vector<int64_t>> offsets;  // From 1 to PadKernel::kMaxLevels of them.
  absl::Span<const int64_t> max_lengths;      // As many.
  absl::Span<const std::byte> element;        // To pad with, on the host. Its size divides 16.
};

// Writes [bags, max_lengths..., row].
absl::Status PadJagged(const Padding& padding, void* out, Stream& stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_COPIES_H_
