#include "regraft/swap/unswapped_placeholders.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/passes/placeholder_binding.h"

namespace regraft::swap {
namespace {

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

}  // namespace regraft::swap
