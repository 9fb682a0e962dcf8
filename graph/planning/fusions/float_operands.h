#ifndef REGRAFT_GRAPH_PLANNING_FUSIONS_FLOAT_OPERANDS_H_
#define REGRAFT_GRAPH_PLANNING_FUSIONS_FLOAT_OPERANDS_H_

#include <cstddef>
#include <cstdint>

#include "ATen/Parallel.h"
#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/operators/call_site.h"

// What the kernels on float32 tensors share.
namespace regraft {

using Tensors = c10::SmallVector<at::Tensor, 4>;

// The error for an operand that is not what the graph's types said.
absl::Status Misfit(const Value& given);

// Null unless it is an ordinary tensor on the CPU, whose memory holds its entries.
const at::Tensor* AsPlainTensor(const Value& value);

// The same, but it must also be of float32 and have an axis.
const at::Tensor* AsFloats(const Value& value);

// How many pieces the first argument, `inputs`, has. They are the first operands.
size_t CountPieces(const CallSite& site);

// The pieces of a join along `axis`, or along the last if that is -1. Each is made contiguous if
// it has more than `max_strided_rank` axes or has gaps along the last.
absl::StatusOr<Tensors> ReadPieces(Operands pieces, int64_t axis, int64_t max_strided_rank);

// Calls `body(begin, end)` on all rows, with as many threads as the work is worth.
template <typename Body>
void ForRows(int64_t rows, int64_t products_per_row, const Body& body) {
  // Tens of microseconds of work, against the few that waking a thread takes.
  constexpr int64_t kMinProductsPerThread = 1 << 21;
  at::parallel_for(0, rows, kMinProductsPerThread / (products_per_row + 1) + 1, body);
}

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_FUSIONS_FLOAT_OPERANDS_H_
