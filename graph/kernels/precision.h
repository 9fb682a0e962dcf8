#ifndef REGRAFT_GRAPH_KERNELS_PRECISION_H_
#define REGRAFT_GRAPH_KERNELS_PRECISION_H_

namespace regraft {

// The numbers that a fully connected layer multiplies. It takes and gives float32 with each.
enum class Precision { kFloat32, kBFloat16, kInt8 };

}  // namespace regraft

#endif  // REGRAFT_GRAPH_KERNELS_PRECISION_H_
