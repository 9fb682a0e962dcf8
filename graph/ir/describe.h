#ifndef REGRAFT_GRAPH_IR_DESCRIBE_H_
#define REGRAFT_GRAPH_IR_DESCRIBE_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/text.h"

namespace regraft::ir {

// The path of the module that `node` calls, or else of the innermost one that it was traced in.
inline std::string ModulePathOf(const Node& node) {
  if (node.kind() == NodeKind::kCallModule) return node.target();
  return node.module_stack().empty() ? "" : node.module_stack().back().path;
}

// A node, for a message, in words that lead back to the model's source.
inline std::string Describe(const Node& node) {
  const std::string path = ModulePathOf(node);
  if (node.kind() == NodeKind::kCallModule) return absl::StrCat("module '", path, "'");
  std::string text(node.kind() == NodeKind::kCall ? node.target() : NodeKindName(node.kind()));
  if (!node.outputs().empty()) absl::StrAppend(&text, " (%", node.output()->name(), ")");
  if (!path.empty()) absl::StrAppend(&text, " in module '", path, "'");
  return text;
}

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_DESCRIBE_H_
