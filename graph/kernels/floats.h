#ifndef REGRAFT_GRAPH_KERNELS_FLOATS_H_
#define REGRAFT_GRAPH_KERNELS_FLOATS_H_

#include <cstdint>
#include <memory>

namespace regraft::kernels {

// Uninitialised floats that start a cache line. A large block asks for huge pages, which the
// processor streams faster and spreads evenly over its caches. Throws std::bad_alloc.
std::shared_ptr<float[]> AllocateFloats(int64_t count);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_FLOATS_H_
