#ifndef REGRAFT_SPARSE_EMBEDDING_PARALLEL_LOOKUP_H_
#define REGRAFT_SPARSE_EMBEDDING_PARALLEL_LOOKUP_H_

// The kernels' PoolBags and GatherRows over a whole batch, which is split among libtorch's threads
// when it is large enough to pay for waking them. Results and errors do not depend on the split.

#include <optional>

#include "regraft/sparse/kernels/lookup_request.h"

namespace regraft {

[[nodiscard]] std::optional<BadId> PoolBatch(const LookupRequest& request);
[[nodiscard]] std::optional<BadId> GatherBatch(const LookupRequest& request);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_PARALLEL_LOOKUP_H_
