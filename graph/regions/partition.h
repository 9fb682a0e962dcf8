#ifndef REGRAFT_GRAPH_REGIONS_PARTITION_H_
#define REGRAFT_GRAPH_REGIONS_PARTITION_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::regions {

// What a node can be to a region.
enum class Role {
  kOutside,
  kMember,
  // It is a member only if all its users are, of one region. Views, sizes and masks are so, since
  // they cost nothing inside a region and cannot leave it without a copy.
  kFollower,
};

struct Group {
  std::vector<ir::Node*> nodes;  // In order.
  ir::Node* position = nullptr;  // They may all run just before this one, which is in no group.
};

// Gathers nodes into few groups, by running each as late as its users allow. The other nodes keep
// their order, so members may not touch memory that is written to. The last group comes first.
std::vector<Group> Partition(ir::Graph& graph, absl::FunctionRef<Role(const ir::Node&)> role_of);

}  // namespace regraft::regions

#endif  // REGRAFT_GRAPH_REGIONS_PARTITION_H_
