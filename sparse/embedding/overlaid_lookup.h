#ifndef REGRAFT_SPARSE_EMBEDDING_OVERLAID_LOOKUP_H_
#define REGRAFT_SPARSE_EMBEDDING_OVERLAID_LOOKUP_H_

#include <cstdint>
#include <optional>

#include "regraft/sparse/kernels/lookup.h"

namespace regraft {

// Runs `kernel`, which is PoolBags or GatherRows, as if each feature's overlay were written into
// its table. The results are that to the last bit.
[[nodiscard]] std::optional<BadId> OverlaidLookup(decltype(PoolBags) kernel,
                                                  const LookupRequest& request, int64_t begin,
                                                  int64_t end);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_OVERLAID_LOOKUP_H_
