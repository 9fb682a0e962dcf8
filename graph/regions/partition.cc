#include "regraft/graph/regions/partition.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace regraft::regions {
namespace {

// Some of the work on a region is quadratic.
constexpr size_t kMaxMembers = 4096;

// When a node runs: at its own index, or in the group before the node of that index.
struct Time {
  bool operator==(const Time&) const = default;

  size_t index;
  bool in_group;
};

}  // namespace

std::vector<Group> Partition(ir::Graph& graph, absl::FunctionRef<Role(const ir::Node&)> role_of) {
  const std::vector<ir::Node*> nodes = graph.Nodes();
  absl::flat_hash_map<const ir::Node*, Time> times;
  std::map<size_t, Group, std::greater<>> groups;
  for (size_t index = nodes.size(); index-- > 0;) {
    std::vector<Time> uses;
    for (const ir::Value* output : nodes[index]->outputs()) {
      for (const ir::Node* user : output->users()) uses.push_back(times.at(user));
    }
    Time& time = times[nodes[index]] = {index, false};
    const Role role = uses.empty() ? Role::kOutside : role_of(*nodes[index]);
    if (role == Role::kOutside) continue;
    const size_t deadline = std::ranges::min(uses, {}, &Time::index).index;
    if (role == Role::kFollower &&
        std::ranges::count(uses, Time{deadline, true}) < std::ssize(uses))
      continue;

    // All groups so far come after this node.
    auto latest = groups.lower_bound(deadline);
    if (latest == groups.end())
      latest = groups.emplace(deadline, Group{.position = nodes[deadline]}).first;
    if (role == Role::kMember && latest->second.nodes.size() >= kMaxMembers) continue;
    latest->second.nodes.push_back(nodes[index]);
    time = {latest->first, true};
  }
  std::vector<Group> all;
  for (auto& [index, group] : groups) {
    std::ranges::reverse(group.nodes);
    all.push_back(std::move(group));
  }
  return all;
}

}  // namespace regraft::regions
