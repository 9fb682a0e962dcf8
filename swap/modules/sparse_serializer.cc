// The one serializer of all sparse modules: it encodes an adapter's description, and hands a
// decoded one to its Rebuild.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serialization/metadata/capnp_metadata.h"
#include "regraft/serialization/metadata/torchrec_json.h"
#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/rebuild.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

// The children that are adapters or hold some. Any other only holds weights.
std::vector<std::string> ChildrenToSerialize(const Module& module) {
  std::vector<std::string> names;
  for (const auto& [name, child] : module.children()) {
    if (!child->is_stand_in() || !ChildrenToSerialize(*child).empty()) names.push_back(name);
  }
  return names;
}

// A converter has no state, so its class name is all that it needs to be rebuilt.
std::optional<metadata::Module> DescribeByName(std::string_view type_name) {
  const auto found = metadata::KindsByTypeName().find(type_name);
  if (found == metadata::KindsByTypeName().end()) return std::nullopt;
  const auto is_stateless = []<typename Kind>(const Kind&) { return std::is_empty_v<Kind>; };
  if (!std::visit(is_stateless, found->second)) return std::nullopt;
  return found->second;
}

absl::StatusOr<metadata::Module> Decode(const at::Tensor& metadata) {
  ABSL_ASSIGN_OR_RETURN(const std::string_view bytes, MetadataBytes(metadata));
  return IsCapnpMetadata(bytes) ? ReadCapnpMetadata(bytes) : ReadTorchRecJson(bytes);
}

template <typename Kind>
absl::StatusOr<at::Device> RecordedDevice(const Kind& description, at::Device fallback) {
  if constexpr (requires { description.device; }) {
    // Tables that were exported on meta get their data from the stand-in, and say nothing of a
    // device.
    if (!description.device.empty() && description.device != "meta") {
      return CatchExceptions(
          [&]() -> absl::StatusOr<at::Device> { return at::Device(description.device); });
    }
  }
  return fallback;
}

class SparseSerializer final : public Serializer {
 public:
  SparseSerializer(const LookupOptions& options, MetadataEncoding encoding)
      : options_(options), encoding_(encoding) {}

  bool Handles(std::string_view type_name) const override {
    return metadata::KindsByTypeName().contains(type_name);
  }

  absl::StatusOr<SerializedModule> Serialize(const Module& module) const override {
    const auto* adapter = dynamic_cast<const DescribedModule*>(&module);
    if (!adapter) {
      return absl::InvalidArgumentError(absl::StrCat(
          "this is not Regraft's own ", module.type_name(), "; register a serializer for it"));
    }
    ABSL_ASSIGN_OR_RETURN(const std::string bytes, Encode(adapter->description()));
    return SerializedModule{MetadataFromBytes(bytes), ChildrenToSerialize(module)};
  }

  absl::StatusOr<ModulePtr> Deserialize(const at::Tensor& metadata,
                                        std::optional<at::Device> device,
                                        const Module& stand_in) const override {
    std::optional<metadata::Module> description = DescribeByName(stand_in.type_name());
    if (metadata.defined()) {
      ABSL_ASSIGN_OR_RETURN(description, Decode(metadata));
    }
    if (!description) return nullptr;
    const auto rebuild = [&](const auto& kind) -> Rebuilt {
      Parts parts{stand_in, options_};
      ABSL_ASSIGN_OR_RETURN(parts.options.device,
                            device ? *device : RecordedDevice(kind, options_.device));
      return Rebuild(kind, parts);
    };
    return std::visit(rebuild, *description);
  }

 private:
  absl::StatusOr<std::string> Encode(const metadata::Module& description) const {
    if (encoding_ == MetadataEncoding::kTorchRecJson) return WriteTorchRecJson(description);
    return WriteCapnpMetadata(description);
  }

  LookupOptions options_;
  MetadataEncoding encoding_;
};

}  // namespace

absl::StatusOr<at::Tensor> Parts::Weight(std::string_view name) const {
  at::Tensor weight = stand_in.FindBuffer(name);
  if (!weight.defined()) {
    return absl::NotFoundError(absl::StrCat("the weight '", name, "' is missing or was pickled"));
  }
  if (weight.is_meta()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the weight '", name,
                     "' was exported on meta and has no data; give it in a safetensors file with "
                     "LoadOptions::weights_path"));
  }
  return weight;
}

absl::StatusOr<at::Tensor> Parts::Weight(std::string_view name, at::IntArrayRef shape) const {
  ABSL_ASSIGN_OR_RETURN(at::Tensor weight, Weight(name));
  if (weight.sizes() == shape) return weight;
  return absl::InvalidArgumentError(
      absl::StrCat("the weight '", name, "' has the shape [", absl::StrJoin(weight.sizes(), ", "),
                   "], but the metadata says [", absl::StrJoin(shape, ", "), "]"));
}

SerializerRegistry SparseSerializers(const LookupOptions& options, MetadataEncoding encoding) {
  const auto serializer = std::make_shared<SparseSerializer>(options, encoding);
  SerializerRegistry registry;
  for (const auto& [type_name, kind] : metadata::KindsByTypeName()) {
    registry.Register(type_name, serializer);
  }
  return registry;
}

}  // namespace regraft
