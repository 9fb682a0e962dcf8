#ifndef REGRAFT_SWAP_PASSES_WEIGHT_VIEWS_H_
#define REGRAFT_SWAP_PASSES_WEIGHT_VIEWS_H_

#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// Makes the graph cut a weight out of its whole storage, wherever it matters that the weight is a
// view: `as_strided` counts from the start of the storage, and a write shows in every weight that
// overlaps. Afterwards each weight may be copied or saved on its own.
//
//   %part = attribute part    ->    %all = attribute _storage_0
//                                   %part = call as_strided(%all, [2], [1], 2)
//
// `aliases` describes the graph as it is on entry.
bool ExposeWeightViews(Program& program, const ir::AliasAnalysis& aliases);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_WEIGHT_VIEWS_H_
