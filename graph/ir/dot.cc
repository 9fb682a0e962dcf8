#include "regraft/graph/ir/dot.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/printable.h"
#include "regraft/graph/ir/text.h"

namespace regraft::ir {
namespace {

// Graphviz reads backslash escapes and HTML entities even in a quoted label.
std::string Label(std::string_view text) {
  const std::string escaped =
      absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
  return absl::StrCat("label=\"", escaped, "\"");
}

std::string Attributes(const Node& node) {
  switch (node.kind()) {
    case NodeKind::kInput:
      return Label(node.output()->name()) + ", shape=ellipse";
    case NodeKind::kOutput:
      return Label("output") + ", shape=ellipse";
    case NodeKind::kAttribute:
      return Label(node.target()) + ", shape=plaintext, fontcolor=gray40";
    case NodeKind::kCall:
      return Label(node.target());
    case NodeKind::kCallModule:
      return Label(node.module_stack().empty() ? "call_module" : node.module_stack().back().type) +
             ", style=filled, fillcolor=palegreen";
    case NodeKind::kUnflatten:
    case NodeKind::kFlatten:
      break;
  }
  return Label(absl::StrCat(NodeKindName(node.kind()), " ", node.spec().type));
}

}  // namespace

std::string ToDot(const Graph& graph) {
  std::string dot = "digraph model {\n  node [shape=box];\n";
  absl::flat_hash_map<const Node*, std::string> ids;
  for (const Node* node : graph.Nodes()) {
    const std::string id = absl::StrCat("n", ids.size());
    ids[node] = id;
    absl::StrAppend(&dot, "  ", id, " [", Attributes(*node), "];\n");
    for (const Value* operand : node->Operands()) {
      const Type& type = operand->type();
      absl::StrAppend(&dot, "  ", ids[&operand->producer()], " -> ", id, " [",
                      Label(type.is_tensor() ? Print(type) : ""), "];\n");
    }
  }
  for (const Node* node : graph.Nodes()) {
    if (node->kind() != NodeKind::kCallModule) continue;
    absl::StrAppend(&dot, "  subgraph cluster_", ids[node], " { ",
                    Label("swapped: " + node->target()), "; color=darkgreen; ", ids[node], ";");
    for (const Value* operand : node->Operands()) {
      const Node* producer = &operand->producer();
      if (producer->kind() == NodeKind::kUnflatten && operand->users().size() == 1) {
        absl::StrAppend(&dot, " ", ids[producer], ";");
      }
    }
    for (const Node* user : node->output()->users()) {
      if (user->kind() == NodeKind::kFlatten) absl::StrAppend(&dot, " ", ids[user], ";");
    }
    dot += " }\n";
  }
  return dot + "}\n";
}

}  // namespace regraft::ir
