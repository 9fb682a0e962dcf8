#include "regraft/swap/missing_weights.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace regraft::swap {

absl::Status CheckNoMissingWeights(const Program& program, const std::set<std::string>& pickled) {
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
      "; give them in a safetensors file with LoadOptions::weights_path"));
}

}  // namespace regraft::swap
