#include "regraft/serialization/module_walks.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/inherit_state.h"

namespace regraft {
namespace {

absl::Status SerializeAt(const std::string& path, Module& module, const Serializer& serializer,
                         std::vector<std::string>& paths) {
  std::vector<std::string> children;
  if (!module.is_stand_in() && serializer.Handles(module.type_name())) {
    ABSL_ASSIGN_OR_RETURN(SerializedModule serialized, serializer.Serialize(module),
                          _.SetPrepend() << "module '" << path << "': ");
    module.SetBuffer(kMetadataBuffer, std::move(serialized.metadata));
    children = std::move(serialized.children);
    paths.push_back(path);
  } else {
    for (const auto& [name, child] : module.children()) children.push_back(name);
  }
  for (const std::string& name : children) {
    Module* child = name.empty() ? nullptr : module.Find(name);
    if (!child) {
      return absl::NotFoundError(absl::StrCat("module '", path, "' has no child '", name, "'"));
    }
    ABSL_RETURN_IF_ERROR(SerializeAt(JoinPath(path, name), *child, serializer, paths));
  }
  return absl::OkStatus();
}

absl::StatusOr<ModulePtr> DeserializeAt(const std::string& path, ModulePtr module,
                                        const Serializer& serializer,
                                        std::optional<at::Device> device) {
  for (const auto& [name, child] : module->children()) {
    ABSL_ASSIGN_OR_RETURN(ModulePtr rebuilt,
                          DeserializeAt(JoinPath(path, name), child, serializer, device));
    if (rebuilt != child) module->SetChild(name, std::move(rebuilt));
  }
  const at::Tensor metadata = module->FindBuffer(kMetadataBuffer);
  const bool handled = serializer.Handles(module->type_name());
  if (module->is_stand_in() ? !handled && !metadata.defined() : !handled || !metadata.defined()) {
    return module;
  }
  ABSL_ASSIGN_OR_RETURN(ModulePtr rebuilt, serializer.Deserialize(metadata, device, *module),
                        _.SetPrepend() << "module '" << path << "': ");
  if (!rebuilt) return module;
  InheritState(*module, *rebuilt);
  return rebuilt;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SerializeModules(Module& root,
                                                          const Serializer& serializer) {
  std::vector<std::string> paths;
  ABSL_RETURN_IF_ERROR(SerializeAt("", root, serializer, paths));
  return paths;
}

absl::StatusOr<ModulePtr> DeserializeModules(ModulePtr root, const Serializer& serializer,
                                             std::optional<at::Device> device) {
  if (!root) return absl::InvalidArgumentError("the root module is null");
  return DeserializeAt("", std::move(root), serializer, device);
}

}  // namespace regraft
