#include "regraft/swap/lowering/mark_placeholders.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "regraft/graph/passes/size_query.h"
#include "regraft/swap/lowering/known_calls.h"
#include "regraft/swap/lowering/spec_leaves.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kNoMark;

// Whether `bags` ends up in native lookups and nowhere else.
bool IsOnlyLookedUp(const ir::Value& bags) {
  std::vector<const ir::Value*> pending = {&bags};
  std::set<const ir::Node*> seen;
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (value->users().empty()) return false;
    for (const ir::Node* user : value->users()) {
      const ModuleRole role = RoleOf(*user);
      if (role == ModuleRole::kRearranges) {
        if (seen.insert(user).second) pending.push_back(user->output());
      } else if (role != ModuleRole::kPools && role != ModuleRole::kEmbeds) {
        return false;
      }
    }
  }
  return true;
}

// The mark that would suit the argument at `position` of `user`.
std::string_view MarkForUse(const ir::Node& user, size_t position) {
  if (user.kind() == ir::NodeKind::kUnflatten && IsOnlyLookedUp(*user.output())) {
    const SpecLeaf leaf = SpecLeaves(user.spec())[position];
    if (leaf.is_per_id()) return kAllowPartial;
    if (leaf.field == JaggedField::kOffsets) return kRequiresPadding;
  } else if (IsTracedBag(user)) {
    const std::string& name = user.arguments()[position].name;
    if (name == "indices" || name == "per_sample_weights") return kAllowPartial;
    // Without the last offset, repeating the last start would move that bag's ids into the padding.
    if (name == "offsets" && user.argument("include_last_offset") == ir::Argument(true)) {
      return kRequiresPadding;
    }
  }
  return kNoMark;
}

// The mark that suits every use of `input`.
std::string_view MarkFor(const ir::Value& input) {
  std::set<std::string_view> marks;
  for (const ir::Node* user : input.users()) {
    if (ir::IsSizeQuery(*user)) continue;
    for (size_t position = 0; position < user->arguments().size(); ++position) {
      user->argument(position).ForEachItem([&](const ir::Argument& item) {
        if (item.value() == &input) marks.insert(MarkForUse(*user, position));
      });
    }
  }
  return marks.size() == 1 ? *marks.begin() : kNoMark;
}

}  // namespace

bool MarkPlaceholders(ir::Graph& graph) {
  bool changed = false;
  for (const ir::Value* input : graph.Inputs()) {
    const std::string_view mark = MarkFor(*input);
    if (mark == kNoMark || HasMark(*input, mark)) continue;
    input->producer().lowering_info().insert_or_assign(std::string(mark), true);
    changed = true;
  }
  return changed;
}

}  // namespace regraft::swap
