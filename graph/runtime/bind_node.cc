#include "regraft/graph/runtime/bind_node.h"

#include <set>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/operators/dispatcher_operators.h"
#include "regraft/graph/operators/scalar_operators.h"
#include "regraft/graph/ops/effects.h"
#include "regraft/graph/runtime/tree_codec.h"
#include "regraft/graph/tiles/row_source.h"

namespace regraft {
namespace {

void CollectOperators(const ir::Graph& graph, std::set<std::string>& names) {
  for (const ir::Node* node : graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kCall) names.insert(node->target());
    for (const ir::Graph* subgraph : node->Subgraphs()) CollectOperators(*subgraph, names);
  }
}

absl::StatusOr<Kernel> BindModuleCall(const ir::Node& node, const ModulePtr& root) {
  ModulePtr module = root;
  for (const std::string_view name : absl::StrSplit(node.target(), '.', absl::SkipEmpty())) {
    const auto child = module->children().find(name);
    if (child == module->children().end()) return absl::NotFoundError("there is no such module");
    module = child->second;
  }
  std::vector<std::string> keywords;
  for (const ir::NamedArgument& named : node.arguments()) keywords.push_back(named.name);
  return [module, keywords, readers = ArgumentReader::ForNode(node)](
             Operands operands, absl::Span<Value> outputs,
             const CallContext& context) -> absl::Status {
    Arguments arguments;
    for (size_t i = 0; i < readers.size(); ++i) {
      if (keywords[i].empty()) {
        arguments.positional.push_back(readers[i].Read(operands));
      } else {
        arguments.named.emplace_back(keywords[i], readers[i].Read(operands));
      }
    }
    ABSL_ASSIGN_OR_RETURN(outputs[0], module->CallWith(arguments, context));
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> BindUnflatten(const ir::Node& node, const Extensions& extensions) {
  ABSL_ASSIGN_OR_RETURN(TreeCodec codec, TreeCodec::Create(node.spec(), extensions));
  return [codec = std::move(codec), readers = ArgumentReader::ForNode(node)](
             Operands operands, absl::Span<Value> outputs, const CallContext&) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(outputs[0], codec.Unflatten(ReadAll(readers, operands)));
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> BindFlatten(const ir::Node& node, const Module& root,
                                   const Extensions& extensions) {
  std::vector<ir::Type> types;
  for (const ir::Value* leaf : node.outputs()) types.push_back(leaf->type());
  // Rows have the axes that their ids have now, which `squeeze()` makes fewer for a batch of one.
  const ir::Value* whole = node.argument(0).value();
  if (whole && whole->producer().kind() == ir::NodeKind::kCallModule &&
      node.spec().type == ir::TreeSpec::kList &&
      dynamic_cast<const tiles::RowSource*>(root.Find(whole->producer().target()))) {
    types.clear();
  }
  ABSL_ASSIGN_OR_RETURN(TreeCodec codec, TreeCodec::Create(node.spec(), extensions, types));
  return [codec = std::move(codec), reader = ArgumentReader::ForNode(node)[0]](
             Operands operands, absl::Span<Value> outputs, const CallContext&) -> absl::Status {
    Value::List leaves;
    leaves.reserve(outputs.size());
    ABSL_RETURN_IF_ERROR(codec.Flatten(reader.Read(operands), leaves));
    return SetOutputs(absl::MakeSpan(leaves), outputs);
  };
}

}  // namespace

absl::Status CheckOperators(const ir::Graph& graph, const Extensions& extensions,
                            FusionTable fusions) {
  std::set<std::string> names;
  CollectOperators(graph, names);
  if (const auto forbidden = std::ranges::find_if(names, ops::IsForbidden);
      forbidden != names.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a model may not call ", *forbidden,
        ", which can reach outside the process or outside a tensor; export the model without it"));
  }
  std::erase_if(names, [&](const std::string& name) {
    return IsScalarOperator(name) || FindFusedOperator(fusions, name) ||
           IsHigherOrderOperator(name) || IsDispatcherOperator(name, extensions);
  });
  if (names.empty()) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("unsupported operators: ", absl::StrJoin(names, ", "),
                   "; export the model without them, or link in a C++ library that registers them "
                   "with libtorch"));
}

absl::StatusOr<Kernel> BindNode(CallSite& site, const ModulePtr& root, const Extensions& extensions,
                                FusionTable fusions) {
  const ir::Node& node = site.node();
  if (node.kind() == ir::NodeKind::kCallModule) return BindModuleCall(node, root);
  if (node.kind() == ir::NodeKind::kUnflatten) return BindUnflatten(node, extensions);
  if (node.kind() == ir::NodeKind::kFlatten) return BindFlatten(node, *root, extensions);
  if (const FusedOperator* fused = FindFusedOperator(fusions, node.target())) {
    return fused->bind(site);
  }
  if (IsScalarOperator(node.target())) return BindScalarOperator(node);
  if (IsHigherOrderOperator(node.target()))
    return BindHigherOrderOperator(node, std::move(site.bodies()));
  return BindDispatcherOperator(node, extensions);
}

}  // namespace regraft
