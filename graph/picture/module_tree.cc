#include "regraft/graph/picture/module_tree.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"

namespace regraft::picture {
namespace {

std::string PatternOf(std::string_view name, Repeats repeats) {
  if (repeats == Repeats::kAlike) return "*";
  // A list or dict of modules is never called, so it shows only in its members' paths.
  const size_t last = name.rfind('.') + 1;
  const bool is_member = last > 0 || std::ranges::all_of(name, absl::ascii_isdigit);
  std::string pattern;
  for (const char c : is_member ? name.substr(0, last) : name) {
    if (!absl::ascii_isdigit(c) || repeats == Repeats::kListed) {
      pattern += c;
    } else if (!pattern.ends_with('*')) {
      pattern += '*';
    }
  }
  return is_member ? pattern + '*' : pattern;
}

// A swapped module is the innermost, whatever the trace called it.
std::vector<ir::ModuleCall> StackOf(const ir::Node& node) {
  std::vector<ir::ModuleCall> stack = node.module_stack();
  std::erase_if(stack, [](const ir::ModuleCall& call) { return call.path.empty(); });
  if (node.kind() != ir::NodeKind::kCallModule) return stack;
  if (stack.empty() || stack.back().path != node.target()) stack.push_back({node.target()});
  return stack;
}

}  // namespace

ModuleTree::ModuleTree(absl::Span<const Step> steps, Repeats repeats) : modules(1) {
  std::map<std::tuple<size_t, std::string, std::string, bool>, size_t> known;
  for (const Step& step : steps) {
    const std::vector<ir::ModuleCall> calls = StackOf(*step.node);
    std::vector<size_t>& stack = stacks.emplace_back();
    for (size_t depth = 0; depth < calls.size(); ++depth) {
      std::string_view name = calls[depth].path;
      if (depth > 0) name = absl::StripPrefix(name, calls[depth - 1].path + '.');
      const std::string& type = calls[depth].type;
      const size_t below = calls.size() - 1 - depth;
      const Module wanted{
          .parent = stack.empty() ? 0 : stack.back(),
          .pattern = PatternOf(name, repeats),
          .type = type.substr(type.rfind('.') + 1),
          .is_swapped = below == 0 && step.node->kind() == ir::NodeKind::kCallModule};
      const auto [entry, is_new] = known.try_emplace(
          {wanted.parent, wanted.pattern, wanted.type, wanted.is_swapped}, modules.size());
      if (is_new) modules.push_back(wanted);
      Module& module = modules[stack.emplace_back(entry->second)];
      module.names.emplace(name);
      module.height = std::max(module.height, below);
      ++module.steps;
    }
  }
}

}  // namespace regraft::picture
