#ifndef REGRAFT_GRAPH_RUNTIME_PLAN_OPTIONS_H_
#define REGRAFT_GRAPH_RUNTIME_PLAN_OPTIONS_H_

#include <string>
#include <vector>

#include "c10/core/Device.h"
#include "regraft/graph/runtime/dense_options.h"

namespace regraft {

// How a graph is fitted to this machine. docs/architecture.md lists the passes that do it.
struct PlanOptions {
  std::vector<std::string> disabled_passes;  // Names that are not planning's are ignored.
  c10::Device device = c10::kCPU;            // Arguments and results are on the CPU regardless.
  DenseOptions dense;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_PLAN_OPTIONS_H_
