#include "regraft/swap/lowering/mark_inputs.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "regraft/graph/ops/bags.h"
#include "regraft/graph/ops/call.h"
#include "regraft/swap/lowering/module_roles.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kNoMark;

// The nodes that build or rearrange bags which end up in native lookups and nowhere else.
absl::flat_hash_set<const ir::Node*> FindOnlyLookedUp(const std::vector<ir::Node*>& nodes) {
  absl::flat_hash_set<const ir::Node*> found;
  const auto looks_up = [&](const ir::Node* user) {
    const ModuleRole role = RoleOf(*user);
    return role == ModuleRole::kPools || role == ModuleRole::kEmbeds ||
           (role == ModuleRole::kRearranges && found.contains(user));
  };
  for (const ir::Node* node : std::views::reverse(nodes)) {
    if (node->kind() != ir::NodeKind::kUnflatten && RoleOf(*node) != ModuleRole::kRearranges) {
      continue;
    }
    const absl::Span<ir::Node* const> users = node->output()->users();
    if (!users.empty() && std::ranges::all_of(users, looks_up)) found.insert(node);
  }
  return found;
}

// The mark that would suit each argument of `user`.
std::vector<std::string_view> MarksForArguments(const ir::Node& user, bool is_only_looked_up) {
  std::vector<std::string_view> marks(user.arguments().size(), kNoMark);
  if (user.kind() == ir::NodeKind::kUnflatten && is_only_looked_up) {
    const std::vector<SpecLeaf> leaves = SpecLeaves(user.spec());
    for (size_t i = 0; i < marks.size(); ++i) {
      if (leaves[i].is_per_id()) marks[i] = kAllowPartial;
      if (leaves[i].field == JaggedField::kOffsets) marks[i] = kRequiresPadding;
    }
  } else if (const ops::Call call(user); call.Is(ops::Op::kEmbeddingBag)) {
    // Without the last offset, repeating the last start would move that bag's ids into the padding.
    const bool has_last_offset = ops::HasLastOffset(call);
    for (size_t i = 0; i < marks.size(); ++i) {
      const std::string& name = user.arguments()[i].name;
      if (name == "indices" || name == "per_sample_weights") marks[i] = kAllowPartial;
      if (name == "offsets" && has_last_offset) marks[i] = kRequiresPadding;
    }
  }
  return marks;
}

// For each input that is used, the mark that suits every use.
absl::flat_hash_map<const ir::Value*, std::string_view> FindMarks(ir::Graph& graph) {
  const std::vector<ir::Node*> nodes = graph.Nodes();
  const absl::flat_hash_set<const ir::Node*> only_looked_up = FindOnlyLookedUp(nodes);
  absl::flat_hash_map<const ir::Value*, std::string_view> agreed;
  for (const ir::Node* user : nodes) {
    if (ops::IsSizeQuery(*user)) continue;
    const std::vector<std::string_view> marks =
        MarksForArguments(*user, only_looked_up.contains(user));
    for (size_t i = 0; i < marks.size(); ++i) {
      user->argument(i).ForEachItem([&](const ir::Argument& item) {
        if (!item.value() || item.value()->producer().kind() != ir::NodeKind::kInput) return;
        std::string_view& mark = agreed.try_emplace(item.value(), marks[i]).first->second;
        if (mark != marks[i]) mark = kNoMark;
      });
    }
  }
  return agreed;
}

}  // namespace

bool MarkInputs(ir::Graph& graph) {
  bool changed = false;
  for (const auto& [input, mark] : FindMarks(graph)) {
    if (mark == kNoMark || HasMark(*input, mark)) continue;
    input->producer().lowering_info().insert_or_assign(std::string(mark), true);
    changed = true;
  }
  return changed;
}

}  // namespace regraft::swap
