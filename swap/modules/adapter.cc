#include "regraft/swap/modules/adapter.h"

#include "absl/strings/str_join.h"
#include "regraft/serialization/metadata/torchrec_json.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

// The children that have serializers of their own.
std::vector<std::string> ChildrenToSerialize(const metadata::Module& description) {
  if (!std::holds_alternative<metadata::FeatureProcessedEmbeddingBagCollection>(description))
    return {};
  return {"_feature_processors", "_embedding_bag_collection"};
}

absl::Status CheckDevice(const metadata::Module& description, std::optional<at::Device> device) {
  const auto* lookup = std::get_if<metadata::EmbeddingBagCollection>(&description);
  const std::string name = device ? device->str() : lookup ? lookup->device : "";
  // Tables that were exported on meta get their data, and with it their device, from the stand-in.
  if (name.empty() || name.starts_with("cpu") || (name == "meta" && !device)) {
    return absl::OkStatus();
  }
  return absl::UnimplementedError(
      absl::StrCat("there is no back end for the device ", name, "; ask for the CPU"));
}

}  // namespace

absl::StatusOr<at::Tensor> TrainedWeight(const Module& stand_in, std::string_view name,
                                         at::IntArrayRef shape) {
  at::Tensor weight = stand_in.FindBuffer(name);
  if (!weight.defined()) {
    return absl::NotFoundError(absl::StrCat("the weight '", name, "' is missing or was pickled"));
  }
  if (weight.is_meta()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the weight '", name,
                     "' was exported on meta and has no data; give it in a safetensors file with "
                     "--weights"));
  }
  if (weight.sizes() != shape) {
    return absl::InvalidArgumentError(
        absl::StrCat("the weight '", name, "' has the shape [", absl::StrJoin(weight.sizes(), ", "),
                     "], but the metadata says [", absl::StrJoin(shape, ", "), "]"));
  }
  return weight;
}

bool MetadataSerializer::Handles(std::string_view type_name) const {
  return type_name == type_.name || type_name == type_.Qualified();
}

absl::StatusOr<SerializedModule> MetadataSerializer::Serialize(const Module& module) const {
  const std::optional<metadata::Module> description = Describe(module);
  if (!description) {
    return absl::InvalidArgumentError(absl::StrCat("this is not Regraft's own ", type_.name));
  }
  return SerializedModule{MetadataFromBytes(WriteTorchRecJson(*description)),
                          ChildrenToSerialize(*description)};
}

absl::StatusOr<ModulePtr> MetadataSerializer::Deserialize(const at::Tensor& metadata,
                                                          std::optional<at::Device> device,
                                                          const Module& stand_in) const {
  if (!metadata.defined()) return nullptr;
  ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, MetadataBytes(metadata));
  ABSL_ASSIGN_OR_RETURN(const metadata::Module description, ReadTorchRecJson(bytes));
  ABSL_RETURN_IF_ERROR(CheckDevice(description, device));
  absl::StatusOr<ModulePtr> rebuilt = Rebuild(description, stand_in);
  if (rebuilt.status() == ForeignChild()) return nullptr;
  return rebuilt;
}

void Registrar::Add(metadata::PythonClass type,
                    const std::shared_ptr<const Serializer>& serializer) const {
  registry.Register(std::string(type.name), serializer);
  registry.Register(type.Qualified(), serializer);
}

SerializerRegistry SparseSerializers(const LookupOptions& options) {
  SerializerRegistry registry;
  const Registrar registrar{registry, options};
  RegisterEmbeddingBagCollection(registrar);
  RegisterPositionWeighting(registrar);
  RegisterRegroup(registrar);
  RegisterConverters(registrar);
  return registry;
}

}  // namespace regraft
