#include "regraft/graph/planning/duplicates.h"

#include <algorithm>
#include <bit>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/operators/dispatcher_operators.h"

namespace regraft {
namespace {

// Equal only for equal arguments. It tells 0.0 from -0.0, which == does not.
void AppendKey(const ir::Argument& argument, std::string& key) {
  absl::StrAppend(&key, argument.variant().index(), ":");
  if (argument.value()) absl::StrAppend(&key, absl::Hex(argument.value()));
  if (const auto* truth = argument.As<bool>()) absl::StrAppend(&key, *truth);
  if (const auto* number = argument.As<int64_t>()) absl::StrAppend(&key, *number);
  if (const auto* number = argument.As<double>())
    absl::StrAppend(&key, std::bit_cast<int64_t>(*number));
  if (const auto* text = argument.As<std::string>())
    absl::StrAppend(&key, text->size(), ":", *text);
  if (const auto* items = argument.As<ir::Argument::List>()) {
    for (const ir::Argument& item : *items) AppendKey(item, key);
  }
  key += ';';
}

std::string KeyOf(const ir::Node& call) {
  std::string key = absl::StrCat(call.outputs().size(), call.target());
  for (const auto& [name, argument] : call.arguments()) {
    AppendKey(name, key);
    AppendKey(argument, key);
  }
  return key;
}

}  // namespace

bool MergeDuplicates(ir::Graph& graph, Planning& planning) {
  const ir::AliasAnalysis aliases(graph, planning.effects);
  absl::flat_hash_set<ir::AliasAnalysis::Group> returned;
  for (const ir::Value* result : graph.output_node().Operands())
    returned.insert(aliases.GroupOf(result));
  const auto is_written = [&](const ir::Value* value) { return aliases.IsWritten(value); };
  const auto is_exposed = [&](const ir::Value* value) {
    return is_written(value) || returned.contains(aliases.GroupOf(value));
  };

  const size_t before = graph.size();
  absl::flat_hash_map<std::string, ir::Node*> firsts;
  for (ir::Node* node : graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kCall || node->outputs().empty() ||
        !node->Subgraphs().empty() || std::ranges::any_of(node->Operands(), is_written) ||
        std::ranges::any_of(node->outputs(), is_exposed)) {
      continue;
    }
    const auto [first, is_new] = firsts.try_emplace(KeyOf(*node), node);
    if (is_new || !IsDeterministic(*node)) continue;
    for (ir::Value* output : node->outputs())
      graph.ReplaceUses(*output, first->second->output(output->index()));
    graph.Erase(*node);
  }
  return graph.size() != before;
}

}  // namespace regraft
