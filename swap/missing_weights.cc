#include "regraft/swap/missing_weights.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <vector>

#include "ATen/ops/from_blob.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/swap/weight_readers.h"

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

absl::StatusOr<std::vector<std::string>> ZeroMissingWeights(ExportedProgram& exported) {
  const std::set<std::string_view> read = ReadByTheGraph(exported);
  std::vector<std::string> names;
  for (auto& [name, weight] : exported.weights) {
    if (!weight.is_meta() || !(read.contains(name) || IsEncapsulated(name, exported))) continue;
    const size_t bytes = std::max<size_t>(weight.nbytes(), 1);
    void* zeros = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot stand in for " + name);
    weight = at::from_blob(
        zeros, weight.sizes(), [bytes](void* data) { munmap(data, bytes); },
        weight.options().device(at::kCPU));
    names.push_back(name);
  }
  return names;
}

}  // namespace regraft::swap
