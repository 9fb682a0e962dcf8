#ifndef REGRAFT_SPARSE_KERNELS_LOOKUP_H_
#define REGRAFT_SPARSE_KERNELS_LOOKUP_H_

// The CPU's table-batched lookups. Both run on the best SIMD target of the machine, allocate
// nothing, and touch no byte outside the rows they read and write, padding included.
//
// Both take bags [begin, end) of every feature, or as many of those as the feature has. Calls on
// disjoint ranges may run at the same time, and the results do not depend on how a batch is split.
// Under BadIdPolicy::kError they stop at the first bad id, by feature and then by position, and
// leave the output unfinished.

#include <cstdint>
#include <optional>

#include "regraft/sparse/kernels/lookup_request.h"

namespace regraft {

// Writes one row per bag.
[[nodiscard]] std::optional<BadId> PoolBags(const LookupRequest& request, int64_t begin,
                                            int64_t end);

// Writes one row per id, counting from the first id of the feature's bag 0. Ignores pooling and
// weights.
[[nodiscard]] std::optional<BadId> GatherRows(const LookupRequest& request, int64_t begin,
                                              int64_t end);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_LOOKUP_H_
