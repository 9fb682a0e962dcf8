#include "regraft/swap/deltas/reweigh.h"

#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/inherit_state.h"

namespace regraft::swap {
namespace {

absl::StatusOr<ModulePtr> Rebuild(const Module& old, const Module& stand_in,
                                  const Serializer& serializer) {
  ModulePtr module;
  if (serializer.Handles(old.type_name())) {
    ABSL_ASSIGN_OR_RETURN(const SerializedModule serialized, serializer.Serialize(old));
    ABSL_ASSIGN_OR_RETURN(module, serializer.Deserialize(serialized.metadata, at::kCPU, stand_in));
  }
  if (!module) {
    return absl::UnimplementedError(
        absl::StrCat("no serializer can rebuild a ", old.type_name(),
                     " with new weights; give one in LoadOptions::serializers"));
  }
  InheritState(stand_in, *module);
  return module;
}

absl::StatusOr<ModulePtr> ReweighAt(const std::string& path, const ModulePtr& module,
                                    const std::map<std::string, at::Tensor>& buffers,
                                    const Serializer& serializer) {
  const std::string prefix = path.empty() ? "" : path + ".";
  const auto first = buffers.lower_bound(prefix);
  if (first == buffers.end() || !first->first.starts_with(prefix)) return module;

  auto stand_in = std::make_shared<Module>(module->type_name());
  for (const auto& [name, buffer] : module->buffers()) {
    const auto fresh = buffers.find(prefix + name);
    stand_in->SetBuffer(name, fresh == buffers.end() ? buffer : fresh->second);
  }
  for (const auto& [name, child] : module->children()) {
    ABSL_ASSIGN_OR_RETURN(ModulePtr fresh, ReweighAt(prefix + name, child, buffers, serializer));
    stand_in->SetChild(name, std::move(fresh));
  }
  if (module->is_stand_in()) return stand_in;
  ABSL_ASSIGN_OR_RETURN(ModulePtr rebuilt, Rebuild(*module, *stand_in, serializer),
                        _.SetPrepend() << "module '" << path << "': ");
  return rebuilt;
}

}  // namespace

absl::StatusOr<ModulePtr> Reweigh(const ModulePtr& root,
                                  const std::map<std::string, at::Tensor>& buffers,
                                  const Serializer& serializer) {
  return ReweighAt("", root, buffers, serializer);
}

}  // namespace regraft::swap
