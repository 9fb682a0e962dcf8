#include "regraft/graph/picture/flow.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace regraft::picture {
namespace {

using ir::NodeKind;
using ir::TreeSpec;

// Adds, for each leaf, the path of the tensor or container that it belongs to.
void NameLeaves(const TreeSpec& spec, const std::string& path, std::vector<std::string>& names) {
  if (spec.type != TreeSpec::kDict && spec.type != TreeSpec::kList) {
    names.insert(names.end(), spec.CountLeaves(), path);
    return;
  }
  for (size_t i = 0; i < spec.children.size(); ++i) {
    NameLeaves(spec.children[i],
               spec.keys.empty() ? absl::StrCat(path, "[", i, "]")
                                 : absl::StrCat(path, path.empty() ? "" : ".", spec.keys[i]),
               names);
  }
}

// "add" of "aten.add.Tensor".
std::string ShortName(std::string_view op) {
  const std::vector<std::string_view> parts = absl::StrSplit(op, '.');
  return std::string(parts[parts.size() > 1]);
}

bool HoldsData(const ir::Value* value) { return !value->type().is_scalar(); }

}  // namespace

std::vector<Step> FollowData(const ir::Graph& graph, const TreeSpec& inputs) {
  std::vector<std::string> names;
  NameLeaves(inputs, "", names);
  std::vector<Step> steps;
  absl::flat_hash_map<const ir::Node*, std::vector<size_t>> gives;  // Whose data each node gives.
  size_t leaf = 0;
  for (const ir::Node* node : graph.Nodes()) {
    const NodeKind kind = node->kind();
    if (kind == NodeKind::kInput) {
      const std::string& name = names.at(leaf++);
      if (steps.empty() || steps.back().name != name) steps.push_back({node, name});
      gives[node] = {steps.size() - 1};
      continue;
    }
    Step step{node, kind == NodeKind::kCall ? ShortName(node->target()) : ""};
    for (const ir::Value* operand : node->Operands()) {
      if (!HoldsData(operand)) continue;
      for (const size_t source : gives[&operand->producer()])
        step.sources.push_back({source, &operand->type()});
    }
    if (kind == NodeKind::kFlatten || kind == NodeKind::kUnflatten) {
      std::vector<size_t>& passed_on = gives[node];
      for (const Step::Source& source : step.sources) passed_on.push_back(source.step);
      std::ranges::sort(passed_on);
      passed_on.erase(std::ranges::unique(passed_on).begin(), passed_on.end());
    } else if (kind == NodeKind::kOutput ||
               (!step.sources.empty() && std::ranges::any_of(node->outputs(), HoldsData))) {
      gives[node] = {steps.size()};
      steps.push_back(std::move(step));
    }
  }
  return steps;
}

}  // namespace regraft::picture
