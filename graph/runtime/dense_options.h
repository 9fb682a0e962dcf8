#ifndef REGRAFT_GRAPH_RUNTIME_DENSE_OPTIONS_H_
#define REGRAFT_GRAPH_RUNTIME_DENSE_OPTIONS_H_

#include <string>
#include <vector>

#include "regraft/graph/kernels/precision.h"

namespace regraft {

// How fully connected layers compute on the CPU. Anything but float32 changes the scores a little.
struct DenseOptions {
  // Layers that are too small to gain stay in float32.
  Precision precision = Precision::kFloat32;
  // So do those in the modules at these paths. A path that no node is in is an error.
  std::vector<std::string> fp32_modules;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_DENSE_OPTIONS_H_
