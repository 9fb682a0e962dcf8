#include "regraft/swap/stand_ins.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft::swap {
namespace {

constexpr int kMaxDepth = 100;  // Trees are walked by recursion.

absl::Status CheckDepth(std::string_view path) {
  if (std::ranges::count(path, '.') < kMaxDepth) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("modules are nested more than ", kMaxDepth, " deep"));
}

void CollectTypes(const ir::Graph& graph, std::map<std::string_view, std::string_view>& types) {
  for (const ir::Node* node : graph.Nodes()) {
    for (const ir::ModuleCall& call : node->module_stack()) types.emplace(call.path, call.type);
    for (const ir::Graph* subgraph : node->Subgraphs()) CollectTypes(*subgraph, types);
  }
}

}  // namespace

absl::StatusOr<ModulePtr> BuildStandIns(const ExportedProgram& exported) {
  std::map<std::string_view, std::string_view> types;  // In order, so that parents come first.
  CollectTypes(exported.graph, types);
  auto root = std::make_shared<Module>(std::string(types[""]));
  for (const auto& [path, type] : types) {
    ABSL_RETURN_IF_ERROR(CheckDepth(path));
    if (!path.empty()) root->SetChild(path, std::make_shared<Module>(std::string(type)));
  }
  for (const auto& [name, weight] : exported.weights) {
    ABSL_RETURN_IF_ERROR(CheckDepth(name));
    root->SetBuffer(name, weight);
  }
  return root;
}

}  // namespace regraft::swap
