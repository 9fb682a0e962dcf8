#ifndef REGRAFT_SWAP_MODULES_ADAPTER_H_
#define REGRAFT_SWAP_MODULES_ADAPTER_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/metadata/module_metadata.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/table_config.h"

// What the sparse modules' adapters are made of.
namespace regraft {

// A `T` of sparse/ in a module tree.
template <typename T>
class Adapter final : public Module {
 public:
  using Forward = absl::StatusOr<Value> (*)(const T&, const Arguments&);

  Adapter(std::string_view type_name, T module, Forward forward)
      : Module(std::string(type_name)), module_(std::move(module)), forward_(forward) {}

  absl::StatusOr<Value> Call(const Arguments& arguments) const override {
    return forward_(module_, arguments);
  }

  const T& get() const { return module_; }

 private:
  T module_;
  Forward forward_;
};

// The `T` that `module` adapts. Null if it is null or something else.
template <typename T>
const T* Unwrap(const Module* module) {
  const auto* adapter = dynamic_cast<const Adapter<T>*>(module);
  return adapter ? &adapter->get() : nullptr;
}

// The Forward of a module that takes one `Input`, called `features`.
template <typename T, typename Input>
absl::StatusOr<Value> ForwardFeatures(const T& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Input* features, arguments.Get<Input>(0, "features"));
  return module.Forward(*features);
}

// The trained weight `name` of `stand_in`, which must have data and the given shape.
absl::StatusOr<at::Tensor> TrainedWeight(const Module& stand_in, std::string_view name,
                                         at::IntArrayRef shape);

// What rebuilding a compound module gives when a child is of an unexpected type, such as a feature
// processor of the user's own. The compound module then stays as it is, around its rebuilt
// children.
inline absl::Status ForeignChild() { return absl::CancelledError(); }

// How one kind of module turns into its metadata and back.
class MetadataSerializer : public Serializer {
 public:
  explicit MetadataSerializer(metadata::PythonClass type) : type_(type) {}

  bool Handles(std::string_view type_name) const final;
  absl::StatusOr<SerializedModule> Serialize(const Module& module) const final;
  absl::StatusOr<ModulePtr> Deserialize(const at::Tensor& metadata,
                                        std::optional<at::Device> device,
                                        const Module& stand_in) const final;

 private:
  // Nothing if `module` is not what its type name claims.
  virtual std::optional<metadata::Module> Describe(const Module& module) const = 0;
  virtual absl::StatusOr<ModulePtr> Rebuild(const metadata::Module& description,
                                            const Module& stand_in) const = 0;

  metadata::PythonClass type_;
};

// Where the adapters register their serializers.
struct Registrar {
  // Under both the bare and the qualified name.
  void Add(metadata::PythonClass type, const std::shared_ptr<const Serializer>& serializer) const;

  // A serializer made of two functions.
  template <typename T, typename Metadata>
  void Add(Metadata (*describe)(const T&),
           absl::StatusOr<T> (*rebuild)(const Metadata&, const Module& stand_in,
                                        const LookupOptions&)) const;

  SerializerRegistry& registry;
  LookupOptions options;
};

void RegisterEmbeddingBagCollection(const Registrar& registrar);
void RegisterPositionWeighting(const Registrar& registrar);
void RegisterRegroup(const Registrar& registrar);
void RegisterConverters(const Registrar& registrar);

template <typename T, typename Metadata>
void Registrar::Add(Metadata (*describe)(const T&),
                    absl::StatusOr<T> (*rebuild)(const Metadata&, const Module&,
                                                 const LookupOptions&)) const {
  struct Typed final : MetadataSerializer {
    Typed() : MetadataSerializer(Metadata::kType) {}

    std::optional<metadata::Module> Describe(const Module& module) const override {
      const T* native = Unwrap<T>(&module);
      return native ? std::optional<metadata::Module>(to_metadata(*native)) : std::nullopt;
    }

    absl::StatusOr<ModulePtr> Rebuild(const metadata::Module& description,
                                      const Module& stand_in) const override {
      const auto* typed = std::get_if<Metadata>(&description);
      if (!typed) {
        return absl::InvalidArgumentError(
            absl::StrCat("the metadata is not that of a ", Metadata::kType.name));
      }
      ABSL_ASSIGN_OR_RETURN(T native, from_metadata(*typed, stand_in, lookup_options));
      return AsModule(std::move(native));
    }

    decltype(describe) to_metadata;
    decltype(rebuild) from_metadata;
    LookupOptions lookup_options;
  };
  const auto serializer = std::make_shared<Typed>();
  serializer->to_metadata = describe;
  serializer->from_metadata = rebuild;
  serializer->lookup_options = options;
  Add(Metadata::kType, serializer);
}

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_ADAPTER_H_
