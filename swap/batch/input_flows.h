#ifndef REGRAFT_SWAP_BATCH_INPUT_FLOWS_H_
#define REGRAFT_SWAP_BATCH_INPUT_FLOWS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/batch/flow_state.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"

namespace regraft::swap {

// Where a request of `batch` samples has them, for batch::Analysis to start from. A jagged
// container holds them in its own way, and the inputs' marks tell bare ids and offsets. Any other
// tensor has them on its first axis, if that is dynamic or, in a static export, as long as the
// batch. `bare` overrides that for the tensors outside jagged containers, if it has a flow for each
// input.
absl::StatusOr<batch::FlowState> InputFlows(const ir::Graph& graph, const ir::Interface& interface,
                                            batch::Extent batch, bool is_static,
                                            absl::Span<const batch::Flow> bare = {});

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_BATCH_INPUT_FLOWS_H_
