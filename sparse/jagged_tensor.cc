#include "regraft/sparse/jagged_tensor.h"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "ATen/ops/cat.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/jagged_parts.h"
#include "regraft/sparse/key_list.h"

namespace regraft {
namespace {

absl::Status CheckValues(const at::Tensor& values) {
  if (IsPlainTensor(values) && (values.dim() == 1 || values.dim() == 2)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("values must be [n] or [n, dim], but got ", DescribeTensor(values)));
}

absl::StatusOr<JaggedTensor> Create(at::Tensor values, at::Tensor encoded, BagEncoding encoding,
                                    at::Tensor weights) {
  ABSL_RETURN_IF_ERROR(CheckValues(values));
  ABSL_RETURN_IF_ERROR(CountBags(encoded, encoding).status());
  const auto name_bag = [](int64_t bag) { return absl::StrCat("bag ", bag); };
  ABSL_ASSIGN_OR_RETURN(Bags bags, ReadBags(std::move(encoded), encoding, name_bag));
  ABSL_RETURN_IF_ERROR(CheckValueCount(bags, encoding, values.size(0)));
  ABSL_ASSIGN_OR_RETURN(weights, ReadWeights(std::move(weights), bags.num_values));
  return JaggedTensor::Unchecked(std::move(values), std::move(bags.lengths),
                                 std::move(bags.offsets), std::move(weights));
}

absl::StatusOr<at::Tensor> JoinBags(absl::Span<const at::Tensor> bags) {
  for (size_t i = 0; i < bags.size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckValues(bags[i])).SetPrepend() << "bag " << i << ": ";
    if (bags[i].sizes().slice(1) != bags[0].sizes().slice(1) ||
        bags[i].scalar_type() != bags[0].scalar_type() || bags[i].device() != bags[0].device()) {
      return absl::InvalidArgumentError(
          absl::StrCat("bags may differ only in length, but bag 0 is ", DescribeTensor(bags[0]),
                       " and bag ", i, " is ", DescribeTensor(bags[i])));
    }
  }
  return at::cat(at::TensorList(bags.data(), bags.size()));
}

std::vector<at::Tensor> SplitIntoBags(const at::Tensor& rows, absl::Span<const int64_t> offsets) {
  std::vector<at::Tensor> bags;
  bags.reserve(offsets.size() - 1);
  for (size_t i = 1; i < offsets.size(); ++i) {
    bags.push_back(NarrowUnchecked(rows, 0, offsets[i - 1], offsets[i] - offsets[i - 1]));
  }
  return bags;
}

int64_t LongestBag(absl::Span<const int64_t> offsets) {
  int64_t longest = 0;
  for (size_t i = 1; i < offsets.size(); ++i) {
    longest = std::max(longest, offsets[i] - offsets[i - 1]);
  }
  return longest;
}

absl::StatusOr<at::Tensor> Pad(const at::Tensor& values, absl::Span<const int64_t> offsets,
                               std::optional<int64_t> wanted_length, double padding) {
  const int64_t length = wanted_length ? *wanted_length : LongestBag(offsets);
  if (length < 0 || !values.is_cpu()) {
    return absl::InvalidArgumentError(
        absl::StrCat("padding takes CPU values and a length of 0 or more, but got ",
                     DescribeTensor(values), " and ", length));
  }
  const int64_t batch_size = std::ssize(offsets) - 1;
  at::DimVector sizes = {batch_size, length};
  if (values.dim() == 2) sizes.push_back(values.size(1));
  ABSL_ASSIGN_OR_RETURN(at::Tensor dense, TryNewHostTensor(sizes, values.scalar_type()));
  try {
    dense.fill_(padding);
  } catch (const std::exception&) {
    return absl::InvalidArgumentError(
        absl::StrCat("the padding ", padding, " does not fit in ", DescribeTensor(values)));
  }
  const at::Tensor rows = values.contiguous();
  const int64_t row_bytes = RowBytes(rows);
  for (int64_t bag = 0; bag < batch_size; ++bag) {
    CopyRows(rows.const_data_ptr(), offsets[bag], dense.mutable_data_ptr(), bag * length,
             std::min(length, offsets[bag + 1] - offsets[bag]), row_bytes);
  }
  return dense;
}

}  // namespace

absl::StatusOr<JaggedTensor> JaggedTensor::FromLengths(at::Tensor values, at::Tensor lengths,
                                                       at::Tensor weights) {
  return Create(std::move(values), std::move(lengths), BagEncoding::kLengths, std::move(weights));
}

absl::StatusOr<JaggedTensor> JaggedTensor::FromOffsets(at::Tensor values, at::Tensor offsets,
                                                       at::Tensor weights) {
  return Create(std::move(values), std::move(offsets), BagEncoding::kOffsets, std::move(weights));
}

absl::StatusOr<JaggedTensor> JaggedTensor::FromDense(absl::Span<const at::Tensor> bags,
                                                     absl::Span<const at::Tensor> weights) {
  if (bags.empty()) return absl::InvalidArgumentError("there are no bags; use Empty for that");
  ABSL_ASSIGN_OR_RETURN(at::Tensor values, JoinBags(bags));
  at::Tensor lengths = NewHostTensor({std::ssize(bags)}, at::kLong);
  std::ranges::transform(bags, MutableElements<int64_t>(lengths).begin(),
                         [](const at::Tensor& bag) { return bag.size(0); });
  if (weights.empty()) return FromLengths(std::move(values), std::move(lengths));

  ABSL_ASSIGN_OR_RETURN(at::Tensor all_weights, JoinBags(weights), _.SetPrepend() << "weights: ");
  const auto length_of = [](const at::Tensor& bag) { return bag.size(0); };
  if (!std::ranges::equal(bags, weights, {}, length_of, length_of)) {
    return absl::InvalidArgumentError("the weights must come in bags as long as the values'");
  }
  return FromLengths(std::move(values), std::move(lengths), std::move(all_weights));
}

JaggedTensor JaggedTensor::Empty(at::ScalarType dtype, bool weighted) {
  return {NewHostTensor({0}, dtype), NewHostTensor({0}, at::kInt),
          NewHostTensor({1}, at::kLong).zero_(),
          weighted ? NewHostTensor({0}, at::kFloat) : at::Tensor()};
}

absl::StatusOr<JaggedTensor> JaggedTensor::WithValues(at::Tensor values) const {
  ABSL_RETURN_IF_ERROR(CheckValues(values));
  if (values.size(0) != values_.size(0)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the bags hold ", values_.size(0), " values, but got ", values.size(0)));
  }
  return Unchecked(std::move(values), lengths_, offsets_, weights_);
}

absl::StatusOr<JaggedTensor> JaggedTensor::WithWeights(at::Tensor weights) const {
  ABSL_ASSIGN_OR_RETURN(weights, ReadWeights(std::move(weights), values_.size(0)));
  return Unchecked(values_, lengths_, offsets_, std::move(weights));
}

std::vector<at::Tensor> JaggedTensor::ToDense() const {
  return SplitIntoBags(values_, Elements<int64_t>(offsets_));
}

std::vector<at::Tensor> JaggedTensor::ToDenseWeights() const {
  if (!has_weights()) return {};
  return SplitIntoBags(weights_, Elements<int64_t>(offsets_));
}

absl::StatusOr<at::Tensor> JaggedTensor::ToPaddedDense(std::optional<int64_t> length,
                                                       double padding) const {
  return Pad(values_, Elements<int64_t>(offsets_), length, padding);
}

absl::StatusOr<at::Tensor> JaggedTensor::ToPaddedDenseWeights(std::optional<int64_t> length,
                                                              double padding) const {
  if (!has_weights()) return at::Tensor();
  return Pad(weights_, Elements<int64_t>(offsets_), length, padding);
}

JaggedTensorDict::JaggedTensorDict(KeyList keys, std::vector<JaggedTensor> tensors)
    : keys_(std::move(keys)),
      tensors_(std::make_shared<const std::vector<JaggedTensor>>(std::move(tensors))) {}

absl::StatusOr<JaggedTensorDict> JaggedTensorDict::Create(KeyList keys,
                                                          std::vector<JaggedTensor> tensors) {
  ABSL_RETURN_IF_ERROR(keys.CheckUnique());
  if (keys.size() != std::ssize(tensors)) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", tensors.size(), " tensors for ",
                                                   keys.size(), " keys; give one for each"));
  }
  return JaggedTensorDict(std::move(keys), std::move(tensors));
}

const JaggedTensor* JaggedTensorDict::Find(std::string_view key) const {
  const std::optional<int64_t> index = keys_.IndexOf(key);
  return index ? &(*this)[*index] : nullptr;
}

}  // namespace regraft
