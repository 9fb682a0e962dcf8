#include "regraft/serialization/requests/json_containers.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/ops/empty.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft::request {
namespace {

namespace dom = simdjson::dom;

// Undefined if the field is absent.
absl::StatusOr<at::Tensor> ReadField(dom::object object, std::string_view key,
                                     at::ScalarType dtype) {
  const std::optional<Element> field = FindField(object, key);
  if (!field) return at::Tensor();
  ABSL_ASSIGN_OR_RETURN(at::Tensor tensor, ReadTensor(*field, dtype),
                        _.SetPrepend() << key << ": ");
  return tensor;
}

absl::StatusOr<std::vector<int64_t>> ReadInts(dom::object object, std::string_view key) {
  ABSL_ASSIGN_OR_RETURN(const at::Tensor tensor, ReadField(object, key, at::kLong));
  if (!tensor.defined() || tensor.dim() != 1 || tensor.scalar_type() != at::kLong) {
    return absl::InvalidArgumentError(absl::StrCat("'", key, "' must be an array of integers"));
  }
  const int64_t* first = tensor.const_data_ptr<int64_t>();
  return std::vector(first, first + tensor.numel());
}

// Gives `usual` itself if the keys are those, which makes later comparisons free.
absl::StatusOr<KeyList> ReadKeys(dom::object object, const KeyList& usual = {}) {
  dom::array array;
  if (object["keys"].get(array))
    return absl::InvalidArgumentError("'keys' must be an array of names");
  std::vector<std::string> keys;
  for (const Element key : array) {
    std::string_view name;
    if (key.get(name)) return Expected("a name among the keys", key);
    keys.emplace_back(name);
  }
  return keys == usual.names() ? usual : KeyList(std::move(keys));
}

struct Bags {
  at::Tensor values, weights, lengths, offsets;
};

absl::StatusOr<Bags> ReadBags(dom::object object, at::ScalarType dtype) {
  Bags bags;
  ABSL_ASSIGN_OR_RETURN(bags.values, ReadField(object, "values", dtype));
  ABSL_ASSIGN_OR_RETURN(bags.weights, ReadField(object, "weights", at::kFloat));
  ABSL_ASSIGN_OR_RETURN(bags.lengths, ReadField(object, "lengths", at::kInt));
  ABSL_ASSIGN_OR_RETURN(bags.offsets, ReadField(object, "offsets", at::kLong));
  if (bags.values.defined() && (bags.lengths.defined() || bags.offsets.defined())) return bags;
  return absl::InvalidArgumentError("it needs 'values', and 'lengths' or 'offsets'");
}

// Where a request gives both, the tensor was built from the lengths.
template <typename Jagged>
absl::StatusOr<Value> CheckOffsets(absl::StatusOr<Jagged> jagged, const Bags& bags) {
  if (jagged.ok() && bags.lengths.defined() && bags.offsets.defined() &&
      !jagged->offsets().equal(bags.offsets.to(at::kLong))) {
    return absl::InvalidArgumentError("'lengths' and 'offsets' disagree; give just one of them");
  }
  return jagged;
}

absl::StatusOr<Value> ReadFlatForm(dom::object object, const KeyList& features,
                                   at::ScalarType dtype) {
  using Kjt = KeyedJaggedTensor;
  ABSL_RETURN_IF_ERROR(CheckFields(object, {"keys", "values", "lengths", "offsets", "weights",
                                            "stride_per_key", "inverse_indices"}));
  ABSL_ASSIGN_OR_RETURN(const KeyList keys, ReadKeys(object, features));
  ABSL_ASSIGN_OR_RETURN(const Bags bags, ReadBags(object, dtype));
  const auto build = [&](const auto&... stride) {
    return CheckOffsets(
        bags.lengths.defined()
            ? Kjt::FromLengths(keys, bags.values, bags.lengths, bags.weights, stride...)
            : Kjt::FromOffsets(keys, bags.values, bags.offsets, bags.weights, stride...),
        bags);
  };
  if (!FindField(object, "stride_per_key") && !FindField(object, "inverse_indices")) return build();
  VariableStride stride;
  ABSL_ASSIGN_OR_RETURN(stride.stride_per_key, ReadInts(object, "stride_per_key"));
  ABSL_ASSIGN_OR_RETURN(stride.inverse_indices, ReadField(object, "inverse_indices", at::kLong));
  return build(stride);
}

absl::StatusOr<Value> ReadFormByFeature(dom::object object, const KeyList& features,
                                        at::ScalarType dtype) {
  std::vector<std::string> given;
  std::vector<Element> lists;
  for (const auto [key, list] : object) {
    given.emplace_back(key);
    lists.push_back(list);
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> found,
                        KeyList(std::move(given)).LocateAll(features));
  std::vector<dom::array> bags;
  VariableStride stride;
  std::vector<int64_t>& counts = stride.stride_per_key;
  size_t batched = 0;  // The first feature with other than one bag, which may be shared.
  const auto in_feature = [&](size_t k, std::string_view problem) {
    return absl::InvalidArgumentError(
        absl::StrCat("feature '", features.names()[k], "': ", problem));
  };
  for (size_t k = 0; k < found.size(); ++k) {
    dom::array list;
    if (lists[found[k]].get(list))
      return in_feature(k, Expected("a list of bags", lists[found[k]]).message());
    counts.push_back(0);
    for (const Element bag : list) {
      if (bag.get(bags.emplace_back()))
        return in_feature(k, Expected("a bag of ids, such as [7]", bag).message());
      ++counts[k];
    }
    if (counts[batched] == 1) batched = k;
    if (counts[k] != 1 && counts[k] != counts[batched]) {
      return in_feature(k, absl::StrCat("its batch of ", counts[k], " disagrees with the ",
                                        counts[batched], " of '", features[batched], "'"));
    }
  }
  absl::StatusOr<at::Tensor> values = ReadJoined(bags, dtype);
  // Finds the feature that is at fault.
  for (size_t k = 0, first = 0; !values.ok(); first += counts[k++]) {
    if (k == found.size() || absl::IsResourceExhausted(values.status())) return values.status();
    const auto own = ReadJoined(absl::MakeSpan(bags).subspan(first, counts[k]), dtype);
    if (!own.ok()) return in_feature(k, own.status().message());
  }
  at::Tensor lengths = at::empty({std::ssize(bags)}, at::kInt);
  std::ranges::transform(bags, lengths.mutable_data_ptr<int32_t>(), Count);
  if (std::ranges::adjacent_find(counts, std::not_equal_to()) == counts.end())
    return KeyedJaggedTensor::FromLengths(features, *std::move(values), std::move(lengths));
  return KeyedJaggedTensor::FromLengths(features, *std::move(values), std::move(lengths), {},
                                        stride);
}

}  // namespace

absl::StatusOr<Value> ReadKeyedJaggedTensor(Element json, const KeyList& features,
                                            at::ScalarType dtype) {
  dom::object object;
  if (json.get(object)) return Expected("an object with a list of bags for each feature", json);
  // A feature may itself be called "keys", but its bags are no strings.
  const bool is_flat =
      FindField(object, "keys") && (object["keys"].at(0).is_string() || !features.IndexOf("keys"));
  return (is_flat ? ReadFlatForm : ReadFormByFeature)(object, features, dtype);
}

absl::StatusOr<Value> ReadJaggedTensor(Element json, at::ScalarType dtype) {
  dom::object object;
  if (json.get(object)) return Expected("an object of values and lengths", json);
  ABSL_RETURN_IF_ERROR(CheckFields(object, {"values", "lengths", "offsets", "weights"}));
  ABSL_ASSIGN_OR_RETURN(const Bags bags, ReadBags(object, dtype));
  return CheckOffsets(bags.lengths.defined()
                          ? JaggedTensor::FromLengths(bags.values, bags.lengths, bags.weights)
                          : JaggedTensor::FromOffsets(bags.values, bags.offsets, bags.weights),
                      bags);
}

absl::StatusOr<Value> ReadKeyedTensor(Element json, at::ScalarType dtype) {
  dom::object object;
  if (json.get(object) || !FindField(object, "values")) {
    return Expected("an object of keys, length_per_key and values", json);
  }
  ABSL_RETURN_IF_ERROR(CheckFields(object, {"keys", "length_per_key", "values"}));
  ABSL_ASSIGN_OR_RETURN(KeyList keys, ReadKeys(object));
  ABSL_ASSIGN_OR_RETURN(std::vector<int64_t> widths, ReadInts(object, "length_per_key"));
  ABSL_ASSIGN_OR_RETURN(at::Tensor values, ReadField(object, "values", dtype));
  return KeyedTensor::Create(std::move(keys), std::move(widths), std::move(values));
}

}  // namespace regraft::request
