#include <algorithm>

#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

using DataType = std::pair<std::string_view, at::ScalarType>;
constexpr DataType kDataTypes[] = {
    {"FP32", at::kFloat}, {"FP16", at::kHalf}, {"BF16", at::kBFloat16}, {"INT64", at::kLong},
    {"INT32", at::kInt},  {"INT8", at::kChar}, {"UINT8", at::kByte},
};

absl::StatusOr<Value> Forward(const KTRegroupAsDict& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Value::List* items, arguments.Get<Value::List>(0, "keyed_tensors"));
  std::vector<KeyedTensor> tensors;
  tensors.reserve(items->size());
  for (const Value& item : *items) {
    const auto* tensor = item.As<KeyedTensor>();
    if (!tensor)
      return absl::InvalidArgumentError("expected a KeyedTensor, got " + item.Describe());
    tensors.push_back(*tensor);
  }
  ABSL_ASSIGN_OR_RETURN(const NamedTensors groups, module.Forward(tensors));
  return Value(Value::Dict(groups.begin(), groups.end()));
}

metadata::KTRegroupAsDict Describe(const KTRegroupAsDict& module) {
  metadata::KTRegroupAsDict description{.keys = module.keys().names()};
  for (const KeyList& group : module.groups()) description.groups.push_back(group.names());
  if (module.dtype()) {
    const auto* known = std::ranges::find(kDataTypes, *module.dtype(), &DataType::second);
    description.emb_dtype =
        known != std::end(kDataTypes) ? known->first : toString(*module.dtype());
  }
  return description;
}

absl::StatusOr<KTRegroupAsDict> Rebuild(const metadata::KTRegroupAsDict& description, const Module&,
                                        const LookupOptions&) {
  std::optional<at::ScalarType> dtype;
  if (description.emb_dtype) {
    const auto* known = std::ranges::find(kDataTypes, *description.emb_dtype, &DataType::first);
    if (known == std::end(kDataTypes)) {
      return absl::UnimplementedError("cannot regroup to the data type " + *description.emb_dtype);
    }
    dtype = known->second;
  }
  return KTRegroupAsDict::Create({description.groups.begin(), description.groups.end()},
                                 description.keys, dtype);
}

}  // namespace

ModulePtr AsModule(KTRegroupAsDict module) {
  return std::make_shared<Adapter<KTRegroupAsDict>>(metadata::KTRegroupAsDict::kType.name,
                                                    std::move(module), Forward);
}

void RegisterRegroup(const Registrar& registrar) { registrar.Add(Describe, Rebuild); }

}  // namespace regraft
