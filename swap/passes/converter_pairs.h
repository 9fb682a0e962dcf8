#ifndef REGRAFT_SWAP_PASSES_CONVERTER_PAIRS_H_
#define REGRAFT_SWAP_PASSES_CONVERTER_PAIRS_H_

#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

// Cancels a conversion between a KeyedJaggedTensor and a dict of JaggedTensors against the opposite
// one, where the second is handed the first's result whole and the round trip changes nothing:
//
//   KJT to dict to KJT    the keys are unique and there is one at least, and the stride is fixed
//   dict to KJT to dict   there is an entry, all or none have weights, and their types agree
//
// A converter is known by the type in its call's module stack. Run this after RemoveFlattenPairs
// and before EliminateDeadCode, which then takes the first conversion unless something else reads
// it.
bool CancelConverterPairs(ir::Graph& graph);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_CONVERTER_PAIRS_H_
