#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

constexpr metadata::PythonClass kToDict{"torchrec.sparse.jagged_tensor", "ComputeKJTToJTDict"};
constexpr metadata::PythonClass kFromDict{"torchrec.sparse.jagged_tensor", "ComputeJTDictToKJT"};

absl::StatusOr<Value> ToDict(const ComputeKJTToJTDict& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor* features,
                        arguments.Get<KeyedJaggedTensor>(0, "keyed_jagged_tensor"));
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict dict, module.Forward(*features));
  Value::Dict entries;
  entries.reserve(dict.size());
  for (int64_t i = 0; i < dict.size(); ++i) entries.emplace_back(dict.keys()[i], dict[i]);
  return Value(std::move(entries));
}

absl::StatusOr<Value> FromDict(const ComputeJTDictToKJT& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Value::Dict* entries, arguments.Get<Value::Dict>(0, "jt_dict"));
  std::vector<std::string> keys;
  std::vector<JaggedTensor> tensors;
  for (const auto& [key, entry] : *entries) {
    const auto* tensor = entry.As<JaggedTensor>();
    if (!tensor)
      return absl::InvalidArgumentError("expected a JaggedTensor, got " + entry.Describe());
    keys.push_back(key);
    tensors.push_back(*tensor);
  }
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict dict,
                        JaggedTensorDict::Create(std::move(keys), std::move(tensors)));
  return module.Forward(dict);
}

// A converter has no state, so its class name is all that it needs to be rebuilt.
template <typename Converter>
class ByNameSerializer final : public Serializer {
 public:
  explicit ByNameSerializer(metadata::PythonClass type) : type_(type) {}

  bool Handles(std::string_view type_name) const override {
    return type_name == type_.name || type_name == type_.Qualified();
  }

  absl::StatusOr<SerializedModule> Serialize(const Module&) const override {
    return SerializedModule{MetadataFromBytes(
        absl::StrCat(R"({"typename": ")", type_.Qualified(), R"(", "metadata_dict": {}})"))};
  }

  absl::StatusOr<ModulePtr> Deserialize(const at::Tensor&, std::optional<at::Device>,
                                        const Module&) const override {
    return AsModule(Converter());
  }

 private:
  metadata::PythonClass type_;
};

}  // namespace

ModulePtr AsModule(ComputeKJTToJTDict module) {
  return std::make_shared<Adapter<ComputeKJTToJTDict>>(kToDict.name, module, ToDict);
}

ModulePtr AsModule(ComputeJTDictToKJT module) {
  return std::make_shared<Adapter<ComputeJTDictToKJT>>(kFromDict.name, module, FromDict);
}

void RegisterConverters(const Registrar& registrar) {
  registrar.Add(kToDict, std::make_shared<ByNameSerializer<ComputeKJTToJTDict>>(kToDict));
  registrar.Add(kFromDict, std::make_shared<ByNameSerializer<ComputeJTDictToKJT>>(kFromDict));
}

}  // namespace regraft
