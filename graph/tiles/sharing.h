// Which entries of a program's inputs are *shared*: the same in all samples of a call.

#ifndef REGRAFT_GRAPH_TILES_SHARING_H_
#define REGRAFT_GRAPH_TILES_SHARING_H_

#include <cstdint>
#include <vector>

#include "regraft/graph/kernels/matrix.h"

namespace regraft::tiles {

// In order, and none touches the next.
using Runs = std::vector<kernels::Range>;

// For each input.
using Sharing = std::vector<Runs>;

// What both share. They are of the same inputs.
Sharing Intersect(const Sharing& a, const Sharing& b);

// The search looks at up to this many entries of a row, and misses runs that fit between them.
inline constexpr int64_t kMaxProbes = 256;

// The columns of a contiguous matrix that have the same bits in every row, so a NaN equals itself
// and -0.0 does not equal 0.0. If there are none, it mostly reads only the first and the last row.
// Entries have 1, 4 or 8 bytes.
Runs EqualColumns(const void* matrix, int64_t rows, int64_t columns, int entry_bytes);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_SHARING_H_
