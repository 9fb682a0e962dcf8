#ifndef REGRAFT_SWAP_BATCH_SPARSE_RULES_H_
#define REGRAFT_SWAP_BATCH_SPARSE_RULES_H_

#include "regraft/graph/batch/analysis.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {

// What the batch analysis must be told of jagged containers, Regraft's modules and fbgemm's
// operators. The result serves one analysis.
batch::MoreRules SparseRules();

// The flow of a leaf of a jagged container that holds `bags`.
batch::Flow JaggedLeafFlow(const SpecLeaf& leaf, batch::Bags bags);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_BATCH_SPARSE_RULES_H_
