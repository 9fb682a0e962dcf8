#include "regraft/serialization/serializer.h"

#include <algorithm>
#include <utility>

#include "ATen/ops/empty.h"
#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/metadata/torchrec_json.h"

namespace regraft {

constexpr size_t kMaxMetadataBytes = 64 << 20;

void SerializerRegistry::Register(std::string type_name,
                                  std::shared_ptr<const Serializer> serializer) {
  CHECK(serializer) << "the serializer of " << type_name << " is null";
  serializers_[std::move(type_name)] = std::move(serializer);
}

bool SerializerRegistry::Handles(std::string_view type_name) const {
  return serializers_.contains(type_name);
}

absl::StatusOr<SerializedModule> SerializerRegistry::Serialize(const Module& module) const {
  const auto found = serializers_.find(module.type_name());
  if (found != serializers_.end()) return found->second->Serialize(module);
  return absl::NotFoundError(absl::StrCat("no serializer is registered for ", module.type_name()));
}

absl::StatusOr<ModulePtr> SerializerRegistry::Deserialize(const at::Tensor& metadata,
                                                          std::optional<at::Device> device,
                                                          const Module& stand_in) const {
  std::string type_name = stand_in.type_name();
  if (metadata.defined()) {
    ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, MetadataBytes(metadata));
    if (IsCapnpMetadata(bytes)) {
      ABSL_ASSIGN_OR_RETURN(type_name, CapnpTypeName(bytes));
    } else {
      type_name = TorchRecJsonTypeName(bytes).value_or(type_name);
    }
  }
  const auto found = serializers_.find(type_name);
  if (found == serializers_.end()) return nullptr;
  return found->second->Deserialize(metadata, device, stand_in);
}

at::Tensor MetadataFromBytes(std::string_view bytes) {
  at::Tensor metadata = at::empty({std::ssize(bytes)}, at::kByte);
  std::ranges::copy(bytes, metadata.mutable_data_ptr<uint8_t>());
  return metadata;
}

absl::StatusOr<std::string_view> MetadataBytes(const at::Tensor& metadata) {
  if (!metadata.defined() || metadata.scalar_type() != at::kByte || !metadata.is_cpu() ||
      !metadata.is_contiguous()) {
    return absl::InvalidArgumentError(
        "a module's metadata must be uint8 data on the CPU; if the model was moved to another "
        "device, encapsulate it after the move");
  }
  if (metadata.nbytes() > kMaxMetadataBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a module's metadata may have ", kMaxMetadataBytes >> 20, " MiB, but has ",
                     metadata.nbytes(), " bytes; keep bulky data in buffers"));
  }
  return std::string_view(static_cast<const char*>(metadata.const_data_ptr()), metadata.nbytes());
}

at::Tensor WrapInEnvelope(std::string_view type_name, std::string_view payload) {
  return MetadataFromBytes(WriteCapnpOpaque(type_name, payload));
}

absl::StatusOr<std::string> OpenEnvelope(const at::Tensor& metadata) {
  ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, MetadataBytes(metadata));
  return ReadCapnpOpaque(bytes);
}

}  // namespace regraft
