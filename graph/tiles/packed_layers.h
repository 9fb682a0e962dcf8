#ifndef REGRAFT_GRAPH_TILES_PACKED_LAYERS_H_
#define REGRAFT_GRAPH_TILES_PACKED_LAYERS_H_

#include <cstdint>

#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Packs the layers that are not packed yet, and lets go of the constants that no step then reads.
// Equal layers, as of the times of a GRU, share their copy.
void PackLayers(Program& program);

// The floats that this would take.
int64_t PackedSize(const Program& program);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_PACKED_LAYERS_H_
