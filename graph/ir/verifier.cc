#include "regraft/graph/ir/verifier.h"

#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/text.h"

namespace regraft::ir {
namespace {

// Swapping takes a round over the whole graph for each level.
constexpr size_t kMaxModuleDepth = 100;

absl::Status ExpectCount(std::string_view what, size_t actual, size_t wanted) {
  if (actual == wanted) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("has ", actual, " ", what, ", not ", wanted));
}

bool IsConstant(const Argument& argument) {
  bool constant = true;
  argument.ForEachItem([&](const Argument& item) {
    constant = constant && !item.value() && !item.As<Argument::Subgraph>();
  });
  return constant;
}

// As when a pass hands on what Graph::Find did not find. Such a node cannot even be printed.
bool HasNullArgument(const Node& node) {
  bool found = false;
  for (const NamedArgument& named : node.arguments()) {
    named.argument.ForEachItem([&](const Argument& item) {
      const auto* subgraph = item.As<Argument::Subgraph>();
      found |= (item.As<Value*>() && !item.value()) || (subgraph && !*subgraph);
    });
  }
  return found;
}

absl::Status VerifyCounts(const Node& node) {
  const size_t arguments = node.arguments().size();
  const size_t outputs = node.outputs().size();
  switch (node.kind()) {
    case NodeKind::kInput:
      if (arguments > 1 || !IsConstant(node.argument(0))) {
        return absl::InvalidArgumentError("may only be given one constant");
      }
      return ExpectCount("outputs", outputs, 1);
    case NodeKind::kAttribute:
      ABSL_RETURN_IF_ERROR(ExpectCount("arguments", arguments, 0));
      return ExpectCount("outputs", outputs, 1);
    case NodeKind::kCallModule:
      return ExpectCount("outputs", outputs, 1);
    case NodeKind::kUnflatten:
      ABSL_RETURN_IF_ERROR(ExpectCount("arguments", arguments, node.spec().CountLeaves()));
      return ExpectCount("outputs", outputs, 1);
    case NodeKind::kFlatten:
      ABSL_RETURN_IF_ERROR(ExpectCount("arguments", arguments, 1));
      return ExpectCount("outputs", outputs, node.spec().CountLeaves());
    case NodeKind::kOutput:
      return ExpectCount("outputs", outputs, 0);
    case NodeKind::kCall:
      return absl::OkStatus();
  }
  return absl::InvalidArgumentError("is of no known kind");
}

absl::Status VerifyNode(const Node& node, const absl::flat_hash_set<const Node*>& earlier) {
  ABSL_RETURN_IF_ERROR(Verify(node.spec()));
  ABSL_RETURN_IF_ERROR(VerifyCounts(node));
  if (node.module_stack().size() > kMaxModuleDepth) {
    return absl::InvalidArgumentError(
        absl::StrCat("is in modules nested more than ", kMaxModuleDepth, " deep"));
  }
  for (const Value* operand : node.Operands()) {
    if (!earlier.contains(&operand->producer())) {
      return absl::InvalidArgumentError(
          absl::StrCat("uses %", operand->name(), ", which is not defined before it"));
    }
  }
  for (const auto& [key, entry] : node.lowering_info()) {
    if (!IsConstant(entry)) {
      return absl::InvalidArgumentError(
          absl::StrCat("has lowering info '", key, "' that is not a constant"));
    }
  }
  for (const NamedArgument& named : node.arguments()) {
    const bool may_be_subgraph = node.kind() == NodeKind::kCall;
    bool misplaced = false;
    named.argument.ForEachItem([&](const Argument& item) {
      misplaced |= item.As<Argument::Subgraph>() && !(may_be_subgraph && &item == &named.argument);
    });
    if (misplaced) return absl::InvalidArgumentError("has a subgraph that is no call's argument");
  }
  for (const Graph* subgraph : node.Subgraphs()) ABSL_RETURN_IF_ERROR(Verify(*subgraph));
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const Graph& graph) {
  absl::flat_hash_set<const Node*> earlier;
  size_t output_nodes = 0;
  for (const Node* node : graph.Nodes()) {
    if (HasNullArgument(*node)) {
      return absl::InvalidArgumentError(absl::StrCat("`", NodeKindName(node->kind()), " ",
                                                     node->target(), "` is given a null pointer"));
    }
    ABSL_RETURN_IF_ERROR(VerifyNode(*node, earlier)).SetPrepend()
        << "`" << Print(*node, {.module_stacks = false}) << "` ";
    earlier.insert(node);
    output_nodes += node->kind() == NodeKind::kOutput;
  }
  if (output_nodes != 1 || graph.output_node().kind() != NodeKind::kOutput) {
    return absl::InvalidArgumentError("a graph must end with its only output node");
  }
  return absl::OkStatus();
}

absl::Status Verify(const TreeSpec& spec) {
  if (spec.is_leaf() || spec.is_none()) return ExpectCount("children", spec.children.size(), 0);
  if (spec.type == TreeSpec::kDict || (spec.type == TreeSpec::kList && !spec.keys.empty())) {
    const absl::flat_hash_set<std::string_view> distinct(spec.keys.begin(), spec.keys.end());
    ABSL_RETURN_IF_ERROR(ExpectCount("keys", spec.keys.size(), spec.children.size()));
    ABSL_RETURN_IF_ERROR(ExpectCount("distinct keys", distinct.size(), spec.children.size()));
  }
  for (const TreeSpec& child : spec.children) ABSL_RETURN_IF_ERROR(Verify(child));
  return absl::OkStatus();
}

}  // namespace regraft::ir
