#ifndef REGRAFT_GRAPH_TILES_CUT_STEPS_H_
#define REGRAFT_GRAPH_TILES_CUT_STEPS_H_

#include <vector>

#include "regraft/graph/tiles/program.h"
#include "regraft/graph/tiles/shared_entries.h"

namespace regraft::tiles {

// Steps that do the work of `step`, and keep its shared inputs apart from the others as far as that
// pays. They may use new buffers of `program`.
//
//   lookup of [user ids, item ids]   a lookup of each
//   sum of [user rows, item rows]    a sum of each, and an addition
//   layer of [user, item]            a layer of each, with the same packed weights, and an addition
std::vector<Step> CutStep(const Step& step, const SharedEntries& shared, Program& program);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_CUT_STEPS_H_
