#ifndef REGRAFT_GRAPH_TILES_SHARE_WORK_H_
#define REGRAFT_GRAPH_TILES_SHARE_WORK_H_

#include "regraft/graph/tiles/program.h"
#include "regraft/graph/tiles/sharing.h"

namespace regraft::tiles {

// Two programs that together do the work of one. Both take its inputs.
struct SharedWork {
  // What depends only on shared entries. It runs on the first sample, and its outputs follow the
  // inputs of `each`.
  Program once;
  // The rest. It reads only the first sample's entries of an input that is shared whole.
  Program each;
  Dims carried;  // The sizes of the outputs of `once`.
};

// `program` is packed, and has been through OptimizeLayers but not OptimizeSteps. No weight is
// copied, so this takes time by the program's steps and buffers alone.
SharedWork ShareWork(const Program& program, const Sharing& sharing);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_SHARE_WORK_H_
