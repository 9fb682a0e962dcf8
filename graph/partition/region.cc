#include "regraft/graph/partition/region.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"

namespace regraft::ir {
namespace {

using NodeSet = absl::flat_hash_set<const Node*>;

bool IsInterior(const Node& node) {
  return node.kind() != NodeKind::kInput && node.kind() != NodeKind::kOutput;
}

}  // namespace

std::vector<Region> PartitionByModule(Graph& graph,
                                      absl::FunctionRef<bool(const ModuleCall&)> select) {
  std::vector<Region> regions;
  absl::flat_hash_map<std::pair<std::string_view, int>, size_t> index_of;
  for (Node* node : graph.Nodes()) {
    const auto call = std::ranges::find_if(node->module_stack(), select);
    if (call == node->module_stack().end() || !IsInterior(*node)) continue;
    const auto [entry, is_new] = index_of.try_emplace({call->path, call->index}, regions.size());
    if (is_new) regions.push_back({*call});
    regions[entry->second].nodes.push_back(node);
  }
  return regions;
}

// A node's stage is how many times a path to it leaves the picked nodes. No path between picked
// nodes of one stage can pass outside them, and stages depend only on earlier ones.
std::vector<Region> PartitionByPredicate(Graph& graph,
                                         absl::FunctionRef<bool(const Node&)> select) {
  struct Place {
    int stage = 0;
    bool picked = false;
  };
  absl::flat_hash_map<const Node*, Place> places;
  std::map<int, Region> by_stage;
  for (Node* node : graph.Nodes()) {
    Place place{.picked = IsInterior(*node) && select(*node)};
    for (const Value* operand : node->Operands()) {
      const Place from = places[&operand->producer()];
      place.stage = std::max(place.stage, from.stage + (from.picked && !place.picked));
    }
    places[node] = place;
    if (place.picked) by_stage[place.stage].nodes.push_back(node);
  }
  std::vector<Region> regions;
  regions.reserve(by_stage.size());
  for (auto& [stage, region] : by_stage) regions.push_back(std::move(region));
  return regions;
}

Boundary FindBoundary(const Region& region) {
  const NodeSet inside(region.nodes.begin(), region.nodes.end());
  const auto is_outside = [&](const Node* node) { return !inside.contains(node); };
  Boundary boundary;
  absl::flat_hash_set<const Value*> seen;
  for (const Node* node : region.nodes) {
    for (Value* operand : node->Operands()) {
      if (is_outside(&operand->producer()) && seen.insert(operand).second) {
        boundary.operands.push_back(operand);
      }
    }
    for (Value* output : node->outputs()) {
      if (std::ranges::any_of(output->users(), is_outside)) boundary.results.push_back(output);
    }
  }
  return boundary;
}

std::vector<Node*> InterleavedDependents(const Region& region) {
  NodeSet seen(region.nodes.begin(), region.nodes.end());
  std::vector<Node*> dependents;
  for (std::vector<Node*> pending = region.nodes; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    for (const Value* output : node->outputs()) {
      for (Node* user : output->users()) {
        if (!user->IsBefore(*region.nodes.back()) || !seen.insert(user).second) continue;
        dependents.push_back(user);
        pending.push_back(user);
      }
    }
  }
  std::ranges::sort(dependents, [](const Node* a, const Node* b) { return a->IsBefore(*b); });
  return dependents;
}

absl::Status CheckConvex(const Region& region) {
  const std::vector<Node*> dependents = InterleavedDependents(region);
  const NodeSet downstream(dependents.begin(), dependents.end());
  for (const Value* operand : FindBoundary(region).operands) {
    if (downstream.contains(&operand->producer())) {
      return absl::FailedPreconditionError(absl::StrCat("the region is not convex: it needs %",
                                                        operand->name(), ", which depends on it"));
    }
  }
  return absl::OkStatus();
}

}  // namespace regraft::ir
