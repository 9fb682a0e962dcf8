#ifndef REGRAFT_GRAPH_PICTURE_FLOW_H_
#define REGRAFT_GRAPH_PICTURE_FLOW_H_

#include <cstddef>
#include <string>
#include <vector>

#include "regraft/graph/ir/graph.h"

namespace regraft::picture {

// One thing that happens to a request's data.
struct Step {
  struct Source {
    size_t step;
    const ir::Type* type;  // Of what it hands over.
  };

  const ir::Node* node;  // An input, a call, a module's call or the output.
  std::string name;      // An input's path, an operator's short name, or what a module holds.
  std::vector<Source> sources;
};

// The graph's steps in order, with one for each input that is a tensor or a container. Weights,
// sizes, checks and the packing of structures are left out. `inputs` has a leaf for each input.
std::vector<Step> FollowData(const ir::Graph& graph, const ir::TreeSpec& inputs);

}  // namespace regraft::picture

#endif  // REGRAFT_GRAPH_PICTURE_FLOW_H_
