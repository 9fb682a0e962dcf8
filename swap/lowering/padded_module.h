#ifndef REGRAFT_SWAP_LOWERING_PADDED_MODULE_H_
#define REGRAFT_SWAP_LOWERING_PADDED_MODULE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/graph_module.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/swap/lowering/pad_options.h"

namespace regraft {

// A module that answers any batch up to the maximum, as a back end with fixed shapes would: it pads
// the request, calls `module` and cuts the answer back. If the export's batch is dynamic and
// `options` give no maximum, there is nothing to pad to, and this gives `module` itself.
//
// Refuses, naming the operator, unless it can show that padding never reaches a real sample.
absl::StatusOr<std::shared_ptr<const Module>> PadBatches(std::shared_ptr<const GraphModule> module,
                                                         PadOptions options = {});

}  // namespace regraft

#endif  // REGRAFT_SWAP_LOWERING_PADDED_MODULE_H_
