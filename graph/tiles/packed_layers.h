#ifndef REGRAFT_GRAPH_TILES_PACKED_LAYERS_H_
#define REGRAFT_GRAPH_TILES_PACKED_LAYERS_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/kernels/product.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Each of a program's layers, packed. Equal ones, as of the times of a GRU, share their copy.
using PackedLayers = absl::flat_hash_map<const Layer*, kernels::PackedLinear>;
PackedLayers PackLayers(const Program& program);

// The floats that those take.
int64_t PackedSize(const Program& program);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_PACKED_LAYERS_H_
