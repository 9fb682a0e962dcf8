#ifndef REGRAFT_SWAP_PASSES_SIGNATURE_BINDING_H_
#define REGRAFT_SWAP_PASSES_SIGNATURE_BINDING_H_

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/graph/partition/region.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/swap/passes/module_call.h"

namespace regraft::swap {

// Binds a region by its recorded call signature, once that has been checked against the data flow:
// the operands come from before the region, and the results are computed from their data and no
// other. The error says how the signature is stale.
absl::StatusOr<Binding> BindBySignature(const ir::Graph& graph, const ir::Region& region,
                                        const ir::CallSignature& signature,
                                        const ir::AliasAnalysis& aliases);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_SIGNATURE_BINDING_H_
