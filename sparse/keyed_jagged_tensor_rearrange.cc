// The operations that copy bags into a new order.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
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
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "sparse/keyed_jagged_tensor_builder.h"

namespace regraft {
namespace {

using Builder = KeyedJaggedTensorBuilder;

at::Tensor GatherRows(const at::Tensor& matrix, absl::Span<const int64_t> rows) {
  at::Tensor result = NewHostTensor({std::ssize(rows), matrix.size(1)}, matrix.scalar_type());
  const int64_t row_bytes = RowBytes(matrix);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    CopyRows(matrix.const_data_ptr(), rows[i], result.mutable_data_ptr(), i, 1, row_bytes);
  }
  return result;
}

absl::StatusOr<KeyedJaggedTensor> GatherKeys(const KeyedJaggedTensor& source, KeyList keys,
                                             absl::Span<const int64_t> indices,
                                             at::Tensor inverse_indices) {
  Builder builder;
  ABSL_RETURN_IF_ERROR(builder.AddSource(source));
  for (const int64_t k : indices) builder.Append(0, source.first_bag(k), source.stride(k));
  if (!source.variable_stride()) {
    return builder.Build(std::move(keys), StrideLayout::Fixed(source.batch_size()));
  }
  std::vector<int64_t> strides;
  strides.reserve(indices.size());
  for (const int64_t k : indices) strides.push_back(source.stride(k));
  return builder.Build(std::move(keys),
                       StrideLayout::Variable(strides, std::move(inverse_indices)));
}

// Checks that it is known which bag each sample takes.
absl::Status CheckHasSamples(const KeyedJaggedTensor& features) {
  if (!features.variable_stride() || features.has_inverse_indices()) return absl::OkStatus();
  const KeyList& keys = features.keys();
  for (int64_t k = 1; k < keys.size(); ++k) {
    if (features.stride(k) == features.stride(0)) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "key '", keys[0], "' has ", features.stride(0), " bags and key '", keys[k], "' has ",
        features.stride(k), "; give inverse indices to say which bag each sample takes"));
  }
  return absl::OkStatus();
}

absl::Status CheckSameStride(const KeyedJaggedTensor& first, const KeyedJaggedTensor& part) {
  if (part.variable_stride() != first.variable_stride() ||
      part.has_inverse_indices() != first.has_inverse_indices()) {
    return absl::InvalidArgumentError(
        "all parts must have variable stride or none, and likewise inverse indices");
  }
  const bool has_batch = !first.variable_stride() || first.has_inverse_indices();
  if (has_batch && part.batch_size() != first.batch_size()) {
    return absl::InvalidArgumentError(absl::StrCat("its batch size is ", part.batch_size(),
                                                   ", but the first's is ", first.batch_size(),
                                                   "; to append samples, use JoinBatches"));
  }
  return absl::OkStatus();
}

// Where each of `keys` is in `request`, which must have no others.
absl::StatusOr<std::vector<int64_t>> MatchKeys(const KeyList& keys,
                                               const KeyedJaggedTensor& request) {
  if (request.keys() == keys) {
    std::vector<int64_t> positions(keys.size());
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  ABSL_RETURN_IF_ERROR(keys.CheckUnique());
  if (request.keys().size() > keys.size()) {
    return absl::InvalidArgumentError(absl::StrCat("it has the keys ", request.keys().ToString(),
                                                   ", but the first has only ", keys.ToString(),
                                                   "; select the same keys from each"));
  }
  return request.keys().LocateAll(keys);
}

// The layout of `requests` end to end. `positions[r][k]` is where request r has key k.
StrideLayout JoinLayouts(absl::Span<const KeyedJaggedTensor> requests,
                         absl::Span<const std::vector<int64_t>> positions) {
  int64_t batch_size = 0;
  for (const KeyedJaggedTensor& request : requests) batch_size += request.batch_size();
  if (std::ranges::none_of(requests, &KeyedJaggedTensor::has_inverse_indices)) {
    return StrideLayout::Fixed(batch_size);
  }
  std::vector<int64_t> strides(positions[0].size());
  at::Tensor inverse_indices = NewHostTensor({std::ssize(strides), batch_size}, at::kLong);
  int64_t* next = MutableElements<int64_t>(inverse_indices).data();
  for (size_t k = 0; k < strides.size(); ++k) {
    for (size_t r = 0; r < requests.size(); ++r) {
      const KeyedJaggedTensor& request = requests[r];
      const int64_t samples = request.batch_size();
      if (request.has_inverse_indices()) {
        std::ranges::transform(Elements<int64_t>(request.inverse_indices())
                                   .subspan(positions[r][k] * samples, samples),
                               next, [&](int64_t bag) { return strides[k] + bag; });
      } else {
        std::iota(next, next + samples, strides[k]);
      }
      next += samples;
      strides[k] += request.stride(positions[r][k]);
    }
  }
  return StrideLayout::Variable(strides, std::move(inverse_indices));
}

absl::StatusOr<JaggedTensor> WithContiguousIds(const JaggedTensor& entry) {
  if (!entry.values().is_cpu() || entry.values().dim() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("values must be a 1-D CPU tensor, but got ", DescribeTensor(entry.values())));
  }
  return entry.WithValues(entry.values().contiguous());
}

}  // namespace

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::FromDict(const JaggedTensorDict& dict) {
  if (dict.size() == 0) return Empty();
  Builder builder;
  std::vector<JaggedTensor> entries;
  std::vector<int64_t> strides;
  for (int64_t k = 0; k < dict.size(); ++k) {
    ABSL_ASSIGN_OR_RETURN(JaggedTensor entry, WithContiguousIds(dict[k]),
                          _.SetPrepend() << "entry '" << dict.keys()[k] << "': ");
    ABSL_RETURN_IF_ERROR(builder.AddSource(entry)).SetPrepend()
        << "entry '" << dict.keys()[k] << "': ";
    builder.Append(k, 0, entry.batch_size());
    strides.push_back(entry.batch_size());
    entries.push_back(std::move(entry));
  }
  const bool fixed = std::ranges::adjacent_find(strides, std::not_equal_to()) == strides.end();
  return builder.Build(dict.keys(),
                       fixed ? StrideLayout::Fixed(strides[0]) : StrideLayout::Variable(strides));
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::Concat(
    absl::Span<const KeyedJaggedTensor> parts) {
  if (parts.empty()) return absl::InvalidArgumentError("there are no parts to concatenate");
  const auto first =
      std::ranges::find_if(parts, [](const auto& part) { return !part.keys().empty(); });
  if (first == parts.end()) return parts.front();

  Builder builder;
  std::vector<std::string> keys;
  std::vector<int64_t> strides;
  std::vector<at::Tensor> inverse_indices;
  for (int64_t i = 0, source = 0; i < std::ssize(parts); ++i) {
    const KeyedJaggedTensor& part = parts[i];
    if (part.keys().empty()) continue;
    ABSL_RETURN_IF_ERROR(CheckSameStride(*first, part)).SetPrepend() << "part " << i << ": ";
    ABSL_RETURN_IF_ERROR(builder.AddSource(part)).SetPrepend() << "part " << i << ": ";
    builder.Append(source++, 0, part.lengths().numel());
    keys.insert(keys.end(), part.keys().begin(), part.keys().end());
    for (int64_t k = 0; k < part.keys().size(); ++k) strides.push_back(part.stride(k));
    if (part.has_inverse_indices()) inverse_indices.push_back(part.inverse_indices());
  }
  if (!first->variable_stride()) {
    return builder.Build(std::move(keys), StrideLayout::Fixed(first->batch_size()));
  }
  at::Tensor joined = inverse_indices.empty() ? at::Tensor() : at::cat(inverse_indices);
  return builder.Build(std::move(keys), StrideLayout::Variable(strides, std::move(joined)));
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::JoinBatches(
    absl::Span<const KeyedJaggedTensor> requests) {
  if (requests.empty()) return absl::InvalidArgumentError("there are no requests to join");
  const KeyList& keys = requests.front().keys();
  Builder builder;
  std::vector<std::vector<int64_t>> positions(requests.size());
  for (size_t r = 0; r < requests.size(); ++r) {
    ABSL_ASSIGN_OR_RETURN(positions[r], MatchKeys(keys, requests[r]),
                          _.SetPrepend() << "request " << r << ": ");
    ABSL_RETURN_IF_ERROR(CheckHasSamples(requests[r])).SetPrepend() << "request " << r << ": ";
    ABSL_RETURN_IF_ERROR(builder.AddSource(requests[r])).SetPrepend() << "request " << r << ": ";
  }
  for (int64_t k = 0; k < keys.size(); ++k) {
    for (int64_t r = 0; r < std::ssize(requests); ++r) {
      builder.Append(r, requests[r].first_bag(positions[r][k]),
                     requests[r].stride(positions[r][k]));
    }
  }
  return builder.Build(keys, JoinLayouts(requests, positions));
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::Permute(
    absl::Span<const int64_t> indices) const {
  std::vector<std::string> keys;
  keys.reserve(indices.size());
  for (const int64_t k : indices) {
    if (k < 0 || k >= keys_.size()) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot permute by the index ", k, ": there are ", keys_.size(), " keys"));
    }
    keys.push_back(keys_[k]);
  }
  return GatherKeys(*this, std::move(keys), indices, at::Tensor());
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::Select(const KeyList& keys) const {
  if (keys == keys_) {
    ABSL_RETURN_IF_ERROR(keys.CheckUnique());
    return *this;
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> indices, keys_.LocateAll(keys));
  return GatherKeys(*this, keys, indices,
                    has_inverse_indices() ? GatherRows(inverse_indices_, indices) : at::Tensor());
}

absl::StatusOr<KeyedJaggedTensor> KeyedJaggedTensor::Expand() const {
  ABSL_RETURN_IF_ERROR(CheckHasSamples(*this));
  if (!has_inverse_indices()) {
    KeyedJaggedTensor result = *this;
    result.first_bags_ = nullptr;
    return result;
  }
  Builder builder;
  ABSL_RETURN_IF_ERROR(builder.AddSource(*this));
  const absl::Span<const int64_t> bags = Elements<int64_t>(inverse_indices_);
  for (int64_t k = 0; k < keys_.size(); ++k) {
    for (const int64_t bag : bags.subspan(k * batch_size_, batch_size_)) {
      builder.Append(0, first_bag(k) + bag, 1);
    }
  }
  return builder.Build(keys_, StrideLayout::Fixed(batch_size_));
}

}  // namespace regraft
