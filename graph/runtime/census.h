#ifndef REGRAFT_GRAPH_RUNTIME_CENSUS_H_
#define REGRAFT_GRAPH_RUNTIME_CENSUS_H_

#include <cstddef>
#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/graph_module.h"

namespace regraft {

// Which of a model's operators run on Regraft's own code, and which on libtorch's. Those that are
// computed at load, or that give no tensor, are in neither.
struct Census {
  struct Calls {
    size_t count = 0;
    std::set<std::string> modules;
  };
  using ByOperator = std::map<std::string, Calls>;  // Without overloads, as "aten.add".

  ByOperator native;
  ByOperator libtorch;
};

// Plans the module's graph again, with the `extensions` that it was made with.
absl::StatusOr<Census> TakeCensus(const GraphModule& module, const Extensions& extensions);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_CENSUS_H_
