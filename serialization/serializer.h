#ifndef REGRAFT_SERIALIZATION_SERIALIZER_H_
#define REGRAFT_SERIALIZATION_SERIALIZER_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"

namespace regraft {

// The buffer in which a module's description travels.
inline constexpr std::string_view kMetadataBuffer = "ir_metadata";

struct SerializedModule {
  at::Tensor metadata;                // uint8 [bytes]. It describes; weights stay in buffers.
  std::vector<std::string> children;  // Those that still need serializing.
};

// Describes modules as bytes, and rebuilds them. Implementations are thread-safe.
class Serializer {
 public:
  virtual ~Serializer() = default;

  // Whether this knows the modules of that Module::type_name().
  virtual bool Handles(std::string_view type_name) const = 0;

  // `module` is of a handled type.
  virtual absl::StatusOr<SerializedModule> Serialize(const Module& module) const = 0;

  // Rebuilds a module with the weights and children of `stand_in`, on `device` or else the recorded
  // one. `metadata` is undefined if a module of a handled type travelled without any. Null means
  // that the stand-in stays as it is.
  virtual absl::StatusOr<ModulePtr> Deserialize(const at::Tensor& metadata,
                                                std::optional<at::Device> device,
                                                const Module& stand_in) const = 0;
};

// Many serializers as one. A module goes to the one registered for its exact type name: the name in
// its metadata where that can be read, and otherwise the stand-in's.
class SerializerRegistry final : public Serializer {
 public:
  // Replaces any serializer that `type_name` had.
  void Register(std::string type_name, std::shared_ptr<const Serializer> serializer);

  bool Handles(std::string_view type_name) const override;
  absl::StatusOr<SerializedModule> Serialize(const Module& module) const override;
  // Null for a type that is not registered.
  absl::StatusOr<ModulePtr> Deserialize(const at::Tensor& metadata,
                                        std::optional<at::Device> device,
                                        const Module& stand_in) const override;

 private:
  std::map<std::string, std::shared_ptr<const Serializer>, std::less<>> serializers_;
};

// Between metadata and its bytes. The view lives as long as the tensor, and may have 64 MiB.
at::Tensor MetadataFromBytes(std::string_view bytes);
absl::StatusOr<std::string_view> MetadataBytes(const at::Tensor& metadata);

// Metadata for a type of your own: any bytes, in an envelope whose type name a registry can read.
at::Tensor WrapInEnvelope(std::string_view type_name, std::string_view payload);
absl::StatusOr<std::string> OpenEnvelope(const at::Tensor& metadata);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_SERIALIZER_H_
