#ifndef REGRAFT_SWAP_BATCH_KEY_ACCESS_H_
#define REGRAFT_SWAP_BATCH_KEY_ACCESS_H_

#include <optional>

#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ops/call.h"

namespace regraft::swap {

// Follows the trace of `features["user"]`, which cuts one key's ids and lengths out of all keys':
//
//   counts = stack([scalar_tensor(n) for n in lengths.view(keys, -1).sum(1).tolist()])
//   starts = asynchronous_complete_cumsum(counts).tolist()
//   values.narrow(0, starts[k], counts[k]), lengths.narrow(0, k * batch, batch)
//
// Where a key's ids start is a count of no keys, at that key. Nothing for any other call.
std::optional<batch::Outcome> AccessOneKey(const ops::Call& call, const batch::FlowState& state);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_BATCH_KEY_ACCESS_H_
