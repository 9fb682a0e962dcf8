#ifndef REGRAFT_GRAPH_RUNTIME_PLAN_OPTIONS_H_
#define REGRAFT_GRAPH_RUNTIME_PLAN_OPTIONS_H_

#include <string>
#include <string_view>
#include <vector>

#include "c10/core/Device.h"

namespace regraft {

// The passes that fit a graph to this machine, in order. Their work is never stored.
inline constexpr std::string_view kPlanningPasses[] = {
    "fold-constants", "fuse-linear", "chain-layers", "fuse-pairwise-dots", "read-joins-in-place"};

struct PlanOptions {
  std::vector<std::string> disabled_passes;  // Names of other passes are ignored.
  c10::Device device = c10::kCPU;            // Arguments and results are on the CPU regardless.
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_PLAN_OPTIONS_H_
