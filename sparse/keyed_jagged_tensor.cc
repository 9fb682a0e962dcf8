// Construction, validation and the operations that copy no values.

#include "regraft/sparse/keyed_jagged_tensor.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/jagged_parts.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "sparse/keyed_jagged_tensor_builder.h"

namespace regraft {
namespace {

using Builder = KeyedJaggedTensorBuilder;

// What TorchRec pads empty values to, so that tracing does not specialise on a size of 0 or 1.
constexpr int64_t kPaddedSize = 2;

absl::Status CheckValues(const at::Tensor& values) {
  if (IsHostTensor(values) && values.dim() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("values must be a 1-D CPU tensor, but got ", DescribeTensor(values)));
}

void TrimPadding(at::Tensor& tensor) {
  if (IsHostTensor(tensor) && tensor.dim() == 1 && tensor.numel() == kPaddedSize) {
    tensor = NarrowUnchecked(tensor, 0, 0, 0);
  }
}

absl::StatusOr<StrideLayout> ReadFixedStride(const KeyList& keys, int64_t num_bags,
                                             BagEncoding encoding) {
  if (keys.empty() ? num_bags == 0 : num_bags % keys.size() == 0) {
    return StrideLayout::Fixed(keys.empty() ? 0 : num_bags / keys.size());
  }
  return absl::InvalidArgumentError(absl::StrCat(
      num_bags, " bags do not divide among ", keys.size(), " keys; give one ",
      encoding == BagEncoding::kLengths ? "length per key and sample"
                                        : "offset per key and sample, and then the total"));
}

absl::StatusOr<at::Tensor> ReadInverseIndices(const KeyList& keys, const VariableStride& stride) {
  const at::Tensor& given = stride.inverse_indices;
  if (!given.defined()) return given;
  if (!IsHostTensor(given) || !IsIndexType(given.scalar_type()) || given.dim() != 2 ||
      given.size(0) != keys.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("inverse indices must be a CPU tensor of int32 or int64 with shape [",
                     keys.size(), ", batch], a row per key, but got ", DescribeTensor(given)));
  }
  at::Tensor indices =
      (given.scalar_type() == at::kLong ? given : given.to(at::kLong)).contiguous();
  const int64_t batch_size = indices.size(1);
  const int64_t* index = Elements<int64_t>(indices).data();
  for (int64_t k = 0; k < keys.size(); ++k) {
    const int64_t num_bags = stride.stride_per_key[k];
    for (int64_t sample = 0; sample < batch_size; ++sample, ++index) {
      if (*index >= 0 && *index < num_bags) continue;
      return absl::InvalidArgumentError(absl::StrCat("the inverse index of key '", keys[k],
                                                     "', sample ", sample, " is ", *index,
                                                     ", but the key has ", num_bags, " bags"));
    }
  }
  return indices;
}

absl::StatusOr<StrideLayout> ReadVariableStride(const KeyList& keys, int64_t num_bags,
                                                const VariableStride& stride) {
  const std::vector<int64_t>& strides = stride.stride_per_key;
  if (std::ssize(strides) != keys.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", strides.size(), " strides for ",
                                                   keys.size(), " keys; give one for each"));
  }
  int64_t unclaimed = num_bags;
  for (int64_t k = 0; k < keys.size() && unclaimed >= 0; ++k) {
    if (strides[k] < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("key '", keys[k], "' has the negative stride ", strides[k]));
    }
    unclaimed -= strides[k];
  }
  if (unclaimed != 0) {
    return absl::InvalidArgumentError(absl::StrCat("the strides [", absl::StrJoin(strides, ", "),
                                                   "] must add up to the number of bags, ",
                                                   num_bags));
  }
  ABSL_ASSIGN_OR_RETURN(at::Tensor inverse_indices, ReadInverseIndices(keys, stride));
  return StrideLayout::Variable(strides, std::move(inverse_indices));
}

std::string NameBag(const KeyList& keys, const StrideLayout& layout, int64_t bag) {
  if (layout.first_bags == nullptr) {
    return absl::StrCat("key '", keys[bag / layout.batch_size], "', sample ",
                        bag % layout.batch_size);
  }
  const std::vector<int64_t>& first_bags = *layout.first_bags;
  const int64_t k = std::ranges::upper_bound(first_bags, bag) - first_bags.begin() - 1;
  return absl::StrCat("key '", keys[k], "', bag ", bag - first_bags[k]);
}

// `stride` is null for a fixed one.
absl::StatusOr<KeyedJaggedTensor> Create(KeyList keys, at::Tensor values, at::Tensor encoded,
                                         BagEncoding encoding, at::Tensor weights,
                                         const VariableStride* stride) {
  ABSL_RETURN_IF_ERROR(CheckValues(values));
  ABSL_ASSIGN_OR_RETURN(const int64_t num_bags, CountBags(encoded, encoding));
  ABSL_ASSIGN_OR_RETURN(StrideLayout layout, stride == nullptr
                                                 ? ReadFixedStride(keys, num_bags, encoding)
                                                 : ReadVariableStride(keys, num_bags, *stride));
  const auto name_bag = [&](int64_t bag) { return NameBag(keys, layout, bag); };
  ABSL_ASSIGN_OR_RETURN(Bags bags, ReadBags(std::move(encoded), encoding, name_bag));
  if (bags.num_values == 0) {
    TrimPadding(values);
    TrimPadding(weights);
  }
  ABSL_RETURN_IF_ERROR(CheckValueCount(bags, encoding, values.numel()));
  ABSL_ASSIGN_OR_RETURN(weights, ReadWeights(std::move(weights), bags.num_values));
  return Builder::Assemble(std::move(keys), values.contiguous(), std::move(bags),
                           std::move(weights), std::move(layout));
}

// The bags of `count` keys from `first`. Only the offsets are copied, to start at 0 again.
JaggedTensor SliceKeys(const KeyedJaggedTensor& source, int64_t first, int64_t count) {
  const int64_t first_bag = source.first_bag(first);
  const int64_t num_bags = source.first_bag(first + count) - first_bag;
  const int64_t first_value = source.first_value(first);
  const int64_t num_values = source.first_value(first + count) - first_value;

  at::Tensor offsets = NewHostTensor({num_bags + 1}, at::kLong);
  std::ranges::transform(Elements<int64_t>(source.offsets()).subspan(first_bag, num_bags + 1),
                         MutableElements<int64_t>(offsets).begin(),
                         [=](int64_t offset) { return offset - first_value; });
  return JaggedTensor::Unchecked(
      NarrowUnchecked(source.values(), 0, first_value, num_values),
      NarrowUnchecked(source.lengths(), 0, first_bag, num_bags), std::move(offsets),
      source.has_weights() ? NarrowUnchecked(source.weights(), 0, first_value, num_values)
                           : at::Tensor());
}

KeyedJaggedTensor AddKeys(KeyList keys, const JaggedTensor& bags, StrideLayout layout) {
  return Builder::Assemble(std::move(keys), bags.values(),
                           {bags.lengths(), bags.offsets(), bags.values().numel()}, bags.weights(),
                           std::move(layout));
}

template <typename Function>
std::vector<int64_t> Tabulate(int64_t count, Function function) {
  std::vector<int64_t> table(count);
  for (int64_t k = 0; k < count; ++k) table[k] = function(k);
  return table;
}

}  // namespace

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::FromLengths(KeyList keys, at::Tensor values,
                                                                 at::Tensor lengths,
                                                                 at::Tensor weights) {
  return Create(std::move(keys), std::move(values), std::move(lengths), BagEncoding::kLengths,
                std::move(weights), nullptr);
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::FromOffsets(KeyList keys, at::Tensor values,
                                                                 at::Tensor offsets,
                                                                 at::Tensor weights) {
  return Create(std::move(keys), std::move(values), std::move(offsets), BagEncoding::kOffsets,
                std::move(weights), nullptr);
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::FromLengths(KeyList keys, at::Tensor values,
                                                                 at::Tensor lengths,
                                                                 at::Tensor weights,
                                                                 const VariableStride& stride) {
  return Create(std::move(keys), std::move(values), std::move(lengths), BagEncoding::kLengths,
                std::move(weights), &stride);
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::FromOffsets(KeyList keys, at::Tensor values,
                                                                 at::Tensor offsets,
                                                                 at::Tensor weights,
                                                                 const VariableStride& stride) {
  return Create(std::move(keys), std::move(values), std::move(offsets), BagEncoding::kOffsets,
                std::move(weights), &stride);
}

KeyedJaggedTensor KeyedJaggedTensor::Empty(bool weighted) {
  return AddKeys(KeyList(), JaggedTensor::Empty(at::kLong, weighted), StrideLayout::Fixed(0));
}

std::vector<int64_t> KeyedJaggedTensor::StridePerKey() const {
  return Tabulate(keys_.size(), [&](int64_t k) { return stride(k); });
}

std::vector<int64_t> KeyedJaggedTensor::LengthPerKey() const {
  return Tabulate(keys_.size(), [&](int64_t k) { return num_values(k); });
}

std::vector<int64_t> KeyedJaggedTensor::OffsetPerKey() const {
  return Tabulate(keys_.size() + 1, [&](int64_t k) { return first_value(k); });
}

JaggedTensor KeyedJaggedTensor::operator[](int64_t k) const { return SliceKeys(*this, k, 1); }

absl::StatusOr<JaggedTensor> KeyedJaggedTensor::Get(std::string_view key) const {
  ABSL_ASSIGN_OR_RETURN(const int64_t k, keys_.Locate(key));
  return (*this)[k];
}

absl::StatusOr<JaggedTensorDict> KeyedJaggedTensor::ToDict() const {
  std::vector<JaggedTensor> tensors;
  tensors.reserve(keys_.size());
  for (int64_t k = 0; k < keys_.size(); ++k) tensors.push_back((*this)[k]);
  return JaggedTensorDict::Create(keys_, std::move(tensors));
}

absl::StatusOr<std::vector<KeyedJaggedTensor>> KeyedJaggedTensor::Split(
    absl::Span<const int64_t> key_counts) const {
  const auto fits = [&](int64_t count) { return count >= 0 && count <= keys_.size(); };
  if (!std::ranges::all_of(key_counts, fits) ||
      std::reduce(key_counts.begin(), key_counts.end()) != keys_.size()) {
    return absl::InvalidArgumentError(absl::StrCat("cannot split ", keys_.size(), " keys into [",
                                                   absl::StrJoin(key_counts, ", "),
                                                   "]; the counts must cover every key once"));
  }
  const std::vector<int64_t> strides = StridePerKey();
  std::vector<KeyedJaggedTensor> parts;
  parts.reserve(key_counts.size());
  int64_t first = 0;
  for (const int64_t count : key_counts) {
    parts.push_back(AddKeys(
        std::vector<std::string>(keys_.begin() + first, keys_.begin() + first + count),
        SliceKeys(*this, first, count),
        variable_stride() ? StrideLayout::Variable(absl::MakeSpan(strides).subspan(first, count))
                          : StrideLayout::Fixed(batch_size_)));
    first += count;
  }
  return parts;
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::WithValues(at::Tensor values) const {
  ABSL_RETURN_IF_ERROR(CheckValues(values));
  if (values.numel() != values_.numel()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the bags hold ", values_.numel(), " values, but got ", values.numel()));
  }
  KeyedJaggedTensor result = *this;
  result.values_ = values.is_contiguous() ? std::move(values) : values.contiguous();
  return result;
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::WithWeights(at::Tensor weights) const {
  KeyedJaggedTensor result = *this;
  ABSL_ASSIGN_OR_RETURN(result.weights_, ReadWeights(std::move(weights), values_.numel()));
  return result;
}

}  // namespace regraft
