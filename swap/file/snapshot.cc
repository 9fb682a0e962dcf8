#include "regraft/swap/file/snapshot.h"

#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft::swap {
namespace {

absl::Status Describe(const std::string& path, const Module* module, const Serializer& serializer,
                      Snapshot& snapshot) {
  if (!module) return absl::NotFoundError(absl::StrCat("there is no module '", path, "'"));
  if (snapshot.metadata.contains(path)) return absl::OkStatus();
  std::vector<std::string> children;
  if (module->is_stand_in()) {
    for (const auto& [name, child] : module->children()) children.push_back(name);
  } else if (serializer.Handles(module->type_name())) {
    ABSL_ASSIGN_OR_RETURN(SerializedModule serialized, serializer.Serialize(*module),
                          _.SetPrepend() << "module '" << path << "': ");
    ABSL_ASSIGN_OR_RETURN(snapshot.metadata[path], MetadataBytes(serialized.metadata),
                          _.SetPrepend() << "module '" << path << "': ");
    children = std::move(serialized.children);
  } else {
    return absl::FailedPreconditionError(
        absl::StrCat("module '", path, "' is a ", module->type_name(),
                     ", which has no serializer; give one in SaveOptions::serializers"));
  }
  for (const std::string& name : children) {
    ABSL_RETURN_IF_ERROR(Describe(JoinPath(path, name), module->Find(name), serializer, snapshot));
  }
  return absl::OkStatus();
}

void KeepSubtree(const std::string& path, const Module& top, Snapshot& snapshot) {
  top.ForEach([&](const std::string& below, const Module& module) {
    const std::string& owner = *snapshot.modules.insert(JoinPath(path, below)).first;
    for (const auto& [name, buffer] : module.buffers()) {
      // A rebuilt module inherits the export's metadata, and leftovers that never had data.
      if (name == kMetadataBuffer || !buffer.defined() || buffer.is_meta()) continue;
      snapshot.weights[JoinPath(owner, name)] = buffer;
    }
  });
}

}  // namespace

absl::StatusOr<Snapshot> TakeSnapshot(const Program& program, const Serializer& serializer) {
  const Module& root = *program.root;
  Snapshot snapshot{.uses = FindUses(program.graph)};
  for (const std::string& path : snapshot.uses.modules) {
    ABSL_RETURN_IF_ERROR(Describe(path, root.Find(path), serializer, snapshot));
    KeepSubtree(path, *root.Find(path), snapshot);
  }
  for (const std::string& name : snapshot.uses.weights) {
    snapshot.weights[name] = root.FindBuffer(name);
  }
  for (auto& [name, weight] : snapshot.weights) {
    if (!weight.defined() || !weight.is_cpu() || weight.layout() != at::kStrided) {
      return absl::UnimplementedError(
          absl::StrCat("the weight '", name, "' is not a dense tensor on the CPU"));
    }
    weight = weight.resolve_conj().resolve_neg();
  }
  return snapshot;
}

}  // namespace regraft::swap
