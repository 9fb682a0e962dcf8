#include "regraft/swap/lost_writes.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "regraft/swap/passes/placeholder_binding.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

bool Holds(const Module& top, const at::Tensor& weight) {
  bool found = false;
  top.ForEach([&](const std::string&, const Module& module) {
    for (const auto& [name, buffer] : module.buffers()) found |= Overlap(buffer, weight);
  });
  return found;
}

}  // namespace

absl::Status CheckNoLostWrites(const Program& program, const ir::AliasAnalysis& aliases) {
  std::multimap<ir::AliasAnalysis::Group, std::string> unwritten;
  std::vector<std::string> written;
  for (const ir::Node* node : program.graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kAttribute) {
      unwritten.emplace(aliases.GroupOf(node->output()), node->target());
    }
    for (const ir::Value* operand : aliases.Writes(*node)) {
      while (auto entry = unwritten.extract(aliases.GroupOf(operand)))
        written.push_back(entry.mapped());
    }
    if (!IsAnyPlaceholder(*node) || node->module_stack().empty()) continue;
    const std::string& path = node->module_stack().back().path;
    const Module* module = program.root->Find(path);
    for (const std::string& name : written) {
      if (!module || !Holds(*module, program.root->FindBuffer(name))) continue;
      return absl::UnimplementedError(absl::StrCat(
          "the model writes to '", name, "' and then calls the encapsulated module '", path,
          "', which would not see that; export it again with regraft.export, or as a plain trace"));
    }
  }
  return absl::OkStatus();
}

}  // namespace regraft::swap
