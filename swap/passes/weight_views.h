#ifndef REGRAFT_SWAP_PASSES_WEIGHT_VIEWS_H_
#define REGRAFT_SWAP_PASSES_WEIGHT_VIEWS_H_

#include "ATen/core/Tensor.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// Makes the graph cut a weight out of its whole storage, wherever it matters that the weight is a
// view: `as_strided` counts from the start of the storage, and a write shows in every weight that
// overlaps. Afterwards each weight may be copied or saved on its own.
//
//   %part = attribute part    ->    %all = attribute _storage_0
//                                   %part = call as_strided(%all, [2], [1], 2)
bool ExposeWeightViews(Program& program, const ir::EffectsOracle& oracle);

// Whether the stretches of memory that hold the two have a byte in common.
bool Overlap(const at::Tensor& a, const at::Tensor& b);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_WEIGHT_VIEWS_H_
