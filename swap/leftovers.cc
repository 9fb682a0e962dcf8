#include "regraft/swap/leftovers.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/passes/placeholder_binding.h"
#include "regraft/swap/passes/weight_views.h"

namespace regraft::swap {
namespace {

// TorchRec's, or the one that `regraft.export` traces in place of the modules that have none.
bool IsAnyPlaceholder(const ir::Node& node) {
  return IsPlaceholder(node) ||
         (node.kind() == ir::NodeKind::kCall && node.target().starts_with("regraft.placeholder"));
}

bool HoldsPlaceholder(const ir::Node* node) {
  return IsAnyPlaceholder(*node) ||
         std::ranges::any_of(node->Subgraphs(), [](const ir::Graph* inner) {
           return std::ranges::any_of(inner->Nodes(), HoldsPlaceholder);
         });
}

bool HasMetadata(const Module& root) {
  bool found = false;
  root.ForEach([&](const std::string&, const Module& module) {
    found |= module.buffers().contains(kMetadataBuffer);
  });
  return found;
}

bool Holds(const Module& top, const at::Tensor& weight) {
  bool found = false;
  top.ForEach([&](const std::string&, const Module& module) {
    for (const auto& [name, buffer] : module.buffers()) found |= Overlap(buffer, weight);
  });
  return found;
}

}  // namespace

absl::Status CheckNoPlaceholders(const Program& program,
                                 const std::map<std::string, std::string>& refusals) {
  const std::vector<const ir::Node*> nodes = program.graph.Nodes();
  const auto found = std::ranges::find_if(nodes, HoldsPlaceholder);
  if (found == nodes.end()) return absl::OkStatus();
  const ir::Node& node = **found;
  const std::string path = node.module_stack().empty() ? "" : node.module_stack().back().path;
  std::string why = "it has not been swapped";
  if (!HasMetadata(*program.root)) {
    why = "the export has no ir_metadata, as happens with strict=True; export with strict=False";
  } else if (!IsAnyPlaceholder(node)) {
    why = absl::StrCat("it is inside ", node.target(), "; call the sparse module outside that");
  } else if (const auto refusal = refusals.find(path); refusal != refusals.end()) {
    why = refusal->second;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("module '", path, "' holds a placeholder that cannot be run: ", why));
}

absl::Status CheckNoLostWrites(const Program& program, const ir::EffectsOracle& oracle) {
  const ir::AliasAnalysis aliases(program.graph, oracle);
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

absl::Status CheckWeights(const Program& program, const std::set<std::string>& pickled) {
  std::vector<std::string> on_meta;
  for (const ir::Node* node : program.graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kAttribute) continue;
    const at::Tensor weight = program.root->FindBuffer(node->target());
    if (!weight.defined() && pickled.contains(node->target())) {
      return absl::UnimplementedError(absl::StrCat(
          "the graph reads '", node->target(),
          "', which was saved as a pickle and is never loaded; export it as a plain tensor"));
    }
    if (weight.defined() && weight.is_meta()) on_meta.push_back(node->target());
  }
  if (on_meta.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "these weights were exported on meta and have no data: ", absl::StrJoin(on_meta, ", "),
      "; give them in a safetensors file with --weights"));
}

}  // namespace regraft::swap
