// The adapter of KTRegroupAsDict.

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/rebuild.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace regraft {
namespace {

using DataType = std::pair<std::string_view, at::ScalarType>;
constexpr DataType kDataTypes[] = {
    {"FP32", at::kFloat},    {"FP16", at::kHalf},     {"BF16", at::kBFloat16},
    {"INT64", at::kLong},    {"INT32", at::kInt},     {"INT8", at::kChar},
    {"UINT8", at::kByte},    {"FP64", at::kDouble},   {"INT16", at::kShort},
    {"UINT16", at::kUInt16}, {"UINT32", at::kUInt32}, {"UINT64", at::kUInt64},
};

absl::StatusOr<Value> Forward(const KTRegroupAsDict& module, const Arguments& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Value::List* items, arguments.Get<Value::List>(0, "keyed_tensors"));
  std::vector<KeyedTensor> tensors;
  tensors.reserve(items->size());
  for (const Value& item : *items) {
    const auto* tensor = item.As<KeyedTensor>();
    if (!tensor) {
      return absl::InvalidArgumentError("expected a KeyedTensor, got " + item.Describe());
    }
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

}  // namespace

ModulePtr AsModule(KTRegroupAsDict module) {
  metadata::KTRegroupAsDict description = Describe(module);
  return std::make_shared<Adapter<KTRegroupAsDict>>(std::move(description), std::move(module),
                                                    Forward);
}

Rebuilt Rebuild(const metadata::KTRegroupAsDict& description, const Parts&) {
  std::optional<at::ScalarType> dtype;
  if (description.emb_dtype) {
    const auto* known = std::ranges::find(kDataTypes, *description.emb_dtype, &DataType::first);
    if (known == std::end(kDataTypes)) {
      return absl::UnimplementedError("cannot regroup to the data type " + *description.emb_dtype);
    }
    dtype = known->second;
  }
  return Adapt(KTRegroupAsDict::Create({description.groups.begin(), description.groups.end()},
                                       description.keys, dtype));
}

}  // namespace regraft
