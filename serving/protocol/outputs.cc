#include "regraft/serving/protocol/outputs.h"

#include <algorithm>
#include <utility>

#include "ATen/ops/tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/serving/protocol/datatypes.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft::serving {
namespace {

// A broadcast tensor takes no memory until it is written out.
constexpr int64_t kMaxBytes = 256 << 20;

using Outputs = std::vector<WireTensor>;

void AppendBags(const std::string& name, const auto& bags, Outputs& outputs) {
  outputs.push_back({name + ".values", bags.values()});
  outputs.push_back({name + ".lengths", bags.lengths()});
  if (bags.has_weights()) outputs.push_back({name + ".weights", bags.weights()});
}

absl::Status Append(const std::string& name, const Value& value, Outputs& outputs) {
  if (const auto* tensor = value.As<at::Tensor>()) {
    outputs.push_back({name, *tensor});
  } else if (const auto* items = value.As<Value::List>()) {
    for (size_t i = 0; i < items->size(); ++i)
      ABSL_RETURN_IF_ERROR(Append(absl::StrCat(name, "[", i, "]"), (*items)[i], outputs));
  } else if (const auto* entries = value.As<Value::Dict>()) {
    for (const auto& [key, entry] : *entries)
      ABSL_RETURN_IF_ERROR(Append(absl::StrCat(name, ".", key), entry, outputs));
  } else if (const auto* keyed = value.As<KeyedTensor>()) {
    outputs.push_back({name + ".values", keyed->values()});
  } else if (const auto* bags = value.As<JaggedTensor>()) {
    AppendBags(name, *bags, outputs);
  } else if (const auto* kjt = value.As<KeyedJaggedTensor>()) {
    AppendBags(name, *kjt, outputs);
    if (kjt->variable_stride())
      outputs.push_back({name + ".stride_per_key", at::tensor(kjt->StridePerKey())});
    if (kjt->has_inverse_indices())
      outputs.push_back({name + ".inverse_indices", kjt->inverse_indices()});
  } else if (const auto* whole = value.As<int64_t>()) {
    outputs.push_back({name, at::tensor({*whole})});
  } else if (const auto* real = value.As<double>()) {
    outputs.push_back({name, at::tensor({*real}, at::kDouble)});
  } else if (const auto* truth = value.As<bool>()) {
    outputs.push_back({name, at::tensor({int64_t{*truth}}).to(at::kBool)});
  } else if (const auto* text = value.As<std::string>()) {
    outputs.push_back({.name = name, .texts = {*text}});
  } else if (!value.is_none()) {
    return absl::UnimplementedError(
        absl::StrCat("no tensor can hold '", name, "', which is ", value.Describe()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Outputs> Choose(const Outputs& all, absl::Span<const std::string> wanted) {
  Outputs chosen;
  for (const std::string& name : wanted) {
    if (std::ranges::count(chosen, name, &WireTensor::name) > 0)
      return absl::InvalidArgumentError("the output '" + name + "' is asked for twice");
    const auto found = std::ranges::find(all, name, &WireTensor::name);
    if (found == all.end()) {
      const auto name_of = [](std::string* out, const WireTensor& output) { *out += output.name; };
      return absl::InvalidArgumentError(absl::StrCat(
          "the model has no output '", name, "'; it gives ", absl::StrJoin(all, ", ", name_of)));
    }
    chosen.push_back(*found);
  }
  return chosen;
}

absl::Status CheckNamesDiffer(const Outputs& outputs) {
  if (outputs.size() < 2) return absl::OkStatus();
  std::vector<std::string> names;
  for (const WireTensor& output : outputs) names.push_back(output.name);
  const KeyList list(std::move(names));
  if (!list.has_duplicates()) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("two of the model's outputs are called '", *list.FirstDuplicate(),
                   "'; rename one, or get nested JSON from the route 'run'"));
}

}  // namespace

absl::StatusOr<Outputs> ListOutputs(const Value& answer, absl::Span<const std::string> wanted) {
  Outputs outputs;
  ABSL_RETURN_IF_ERROR(Append("result", answer, outputs));
  ABSL_RETURN_IF_ERROR(CheckNamesDiffer(outputs));
  if (!wanted.empty()) {
    ABSL_ASSIGN_OR_RETURN(outputs, Choose(outputs, wanted));
  }
  int64_t room = kMaxBytes;
  for (WireTensor& output : outputs) {
    if (output.is_text()) continue;
    at::Tensor& numbers = output.numbers;
    if (!DatatypeOf(numbers.scalar_type()))
      return absl::UnimplementedError("the protocol has no datatype for '" + output.name + "'");
    if (numbers.numel() > room / numbers.element_size()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the answer is larger than ", kMaxBytes >> 20, " MiB; send smaller batches"));
    }
    room -= numbers.numel() * numbers.element_size();
    numbers = numbers.contiguous();
  }
  return outputs;
}

}  // namespace regraft::serving
