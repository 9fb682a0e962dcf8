#include "sparse/keyed_jagged_tensor_builder.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/jagged_parts.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

StrideLayout StrideLayout::Variable(absl::Span<const int64_t> strides, at::Tensor inverse_indices) {
  auto first_bags = std::make_shared<std::vector<int64_t>>(strides.size() + 1);
  std::partial_sum(strides.begin(), strides.end(), first_bags->begin() + 1);
  const int64_t largest = strides.empty() ? 0 : std::ranges::max(strides);
  return {.batch_size = inverse_indices.defined() ? inverse_indices.size(1) : largest,
          .first_bags = std::move(first_bags),
          .inverse_indices = std::move(inverse_indices)};
}

KeyedJaggedTensor KeyedJaggedTensorBuilder::Assemble(KeyList keys, at::Tensor values, Bags bags,
                                                     at::Tensor weights, StrideLayout layout) {
  KeyedJaggedTensor result(std::move(keys));
  result.values_ = std::move(values);
  result.lengths_ = std::move(bags.lengths);
  result.offsets_ = std::move(bags.offsets);
  result.weights_ = std::move(weights);
  result.inverse_indices_ = std::move(layout.inverse_indices);
  result.first_bags_ = std::move(layout.first_bags);
  result.batch_size_ = layout.batch_size;
  return result;
}

absl::Status KeyedJaggedTensorBuilder::AddSource(const at::Tensor& values,
                                                 const at::Tensor& lengths,
                                                 const at::Tensor& offsets,
                                                 const at::Tensor& weights) {
  const at::ScalarType dtype = values.scalar_type();
  if (sources_.empty()) {
    dtype_ = dtype;
    weighted_ = weights.defined();
  }
  if (weights.defined() != weighted_) {
    return absl::InvalidArgumentError(absl::StrCat(weighted_
                                                       ? "it has no weights, but the first has"
                                                       : "it has weights, but the first has none",
                                                   "; give weights to all or to none"));
  }
  if (dtype != dtype_) {
    if (!IsIndexType(dtype) || !IsIndexType(dtype_)) {
      return absl::InvalidArgumentError(absl::StrCat("its values are ", DescribeTensor(values),
                                                     ", but those before it are ",
                                                     c10::getDtypeNames(dtype_).first));
    }
    dtype_ = at::kLong;
  }
  wide_lengths_ |= lengths.scalar_type() == at::kLong;
  sources_.push_back({.values = values.const_data_ptr(),
                      .dtype = dtype,
                      .offsets = Elements<int64_t>(offsets).data(),
                      .weights = weighted_ ? weights.const_data_ptr() : nullptr});
  return absl::OkStatus();
}

template <typename Length>
Bags KeyedJaggedTensorBuilder::CopyBags() const {
  Bags bags = {.lengths = NewHostTensor({num_bags_}, c10::CppTypeToScalarType<Length>::value),
               .offsets = NewHostTensor({num_bags_ + 1}, at::kLong),
               .num_values = num_values_};
  Length* length = MutableElements<Length>(bags.lengths).data();
  int64_t* offset = MutableElements<int64_t>(bags.offsets).data();
  *offset = 0;
  for (const Run run : runs_) {
    const int64_t shift = *offset - run.offsets[0];
    for (int64_t i = 1; i <= run.num_bags; ++i) {
      *length++ = static_cast<Length>(run.offsets[i] - run.offsets[i - 1]);
      *++offset = run.offsets[i] + shift;
    }
  }
  return bags;
}

void KeyedJaggedTensorBuilder::CopyValues(at::Tensor& values, at::Tensor& weights) const {
  void* const to_values = values.mutable_data_ptr();
  void* const to_weights = weighted_ ? weights.mutable_data_ptr() : nullptr;
  const int64_t value_bytes = values.element_size();
  int64_t next = 0;
  for (const Run& run : runs_) {
    const Source& source = sources_[run.source];
    const int64_t first = run.offsets[0];
    const int64_t count = run.offsets[run.num_bags] - first;
    if (source.dtype == dtype_) {
      CopyRows(source.values, first, to_values, next, count, value_bytes);
    } else {
      std::copy_n(static_cast<const int32_t*>(source.values) + first, count,
                  static_cast<int64_t*>(to_values) + next);
    }
    if (weighted_) CopyRows(source.weights, first, to_weights, next, count, sizeof(float));
    next += count;
  }
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensorBuilder::Build(KeyList keys,
                                                                  StrideLayout layout) const {
  ABSL_ASSIGN_OR_RETURN(at::Tensor values, TryNewHostTensor({num_values_}, dtype_));
  at::Tensor weights;
  if (weighted_) {
    ABSL_ASSIGN_OR_RETURN(weights, TryNewHostTensor({num_values_}, at::kFloat));
  }
  CopyValues(values, weights);
  return Assemble(std::move(keys), std::move(values),
                  wide_lengths_ ? CopyBags<int64_t>() : CopyBags<int32_t>(), std::move(weights),
                  std::move(layout));
}

}  // namespace regraft
