#include "regraft/sparse/keyed_tensor.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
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
#include "regraft/sparse/key_list.h"

namespace regraft {
namespace {

// A stretch of one input's key dimension.
struct Run {
  const KeyedTensor* source;
  int64_t first;
  int64_t length;
};

absl::Status CheckHasDim(const at::Tensor& values, int64_t key_dim) {
  if (IsPlainTensor(values) && key_dim >= 0 && key_dim < values.dim()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the keys lie along dimension ", key_dim,
                                                 ", but the values are ", DescribeTensor(values)));
}

absl::Status CheckValues(const at::Tensor& values, int64_t key_dim, int64_t total_length) {
  ABSL_RETURN_IF_ERROR(CheckHasDim(values, key_dim));
  if (values.size(key_dim) == total_length) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the keys' lengths add up to ", total_length,
                                                 " along dimension ", key_dim,
                                                 ", but the values are ", DescribeTensor(values)));
}

absl::Status CheckJoinable(const at::Tensor& a, const at::Tensor& b, int64_t key_dim) {
  bool joinable = a.dim() == b.dim() && a.device() == b.device();
  for (int64_t dim = 0; joinable && dim < a.dim(); ++dim) {
    joinable = dim == key_dim || a.size(dim) == b.size(dim);
  }
  if (joinable) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the batches disagree: ", DescribeTensor(a),
                                                 " and ", DescribeTensor(b),
                                                 " may differ only along dimension ", key_dim));
}

// libtorch refuses to promote some mixes of dtype.
absl::StatusOr<at::Tensor> Join(at::TensorList tensors, int64_t dim) {
  try {
    return at::cat(tensors, dim);
  } catch (const c10::Error& error) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot join the tensors: ", error.what_without_backtrace()));
  }
}

// The error for groups that name a key which is not in exactly one place.
absl::Status ExplainBadKeys(absl::Span<const KeyedTensor> tensors, const KeyList& group) {
  std::vector<std::string> keys;
  for (const KeyedTensor& tensor : tensors) {
    keys.insert(keys.end(), tensor.keys().begin(), tensor.keys().end());
  }
  return KeyList(std::move(keys)).LocateAll(group).status();
}

// Nothing, unless `key` is in exactly one place.
std::optional<Run> FindKey(absl::Span<const KeyedTensor> tensors, std::string_view key) {
  std::optional<Run> run;
  for (const KeyedTensor& tensor : tensors) {
    const std::optional<int64_t> k = tensor.keys().IndexOf(key);
    if (!k) continue;
    if (run || (tensor.keys().has_duplicates() && !tensor.keys().Locate(key).ok())) return {};
    run = {&tensor, tensor.offset_per_key()[*k], tensor.length_per_key()[*k]};
  }
  return run;
}

// Keys that are neighbours in an input share a run. There is always at least one.
absl::StatusOr<std::vector<Run>> FindRuns(absl::Span<const KeyedTensor> tensors,
                                          const KeyList& group) {
  std::vector<Run> runs;
  for (const std::string& key : group) {
    const std::optional<Run> run = FindKey(tensors, key);
    if (!run) return ExplainBadKeys(tensors, group);
    if (!runs.empty() && runs.back().source == run->source &&
        runs.back().first + runs.back().length == run->first) {
      runs.back().length += run->length;
    } else {
      runs.push_back(*run);
    }
  }
  if (runs.empty()) runs.push_back({&tensors.front(), 0, 0});
  return runs;
}

bool IsHostMatrix(const KeyedTensor& tensor) {
  const at::Tensor& values = tensor.values();
  return values.is_cpu() && values.dim() == 2 && tensor.key_dim() == 1 && values.stride(1) == 1;
}

// The usual case, which needs no view of each run.
absl::StatusOr<at::Tensor> CopyColumns(absl::Span<const Run> runs) {
  const at::Tensor& first = runs.front().source->values();
  const int64_t batch_size = first.size(0);
  const int64_t bytes = first.element_size();
  int64_t width = 0;
  for (const Run& run : runs) width += run.length;
  ABSL_ASSIGN_OR_RETURN(at::Tensor result,
                        TryNewHostTensor({batch_size, width}, first.scalar_type()));
  void* const to = result.mutable_data_ptr();
  int64_t column = 0;
  for (const Run& run : runs) {
    const void* const from = run.source->values().const_data_ptr();
    const int64_t stride = run.source->values().stride(0);
    for (int64_t row = 0; row < batch_size; ++row) {
      CopyRows(from, row * stride + run.first, to, row * width + column, run.length, bytes);
    }
    column += run.length;
  }
  return result;
}

absl::StatusOr<at::Tensor> JoinViews(absl::Span<const Run> runs) {
  const int64_t dim = runs.front().source->key_dim();
  std::vector<at::Tensor> views;
  views.reserve(runs.size());
  for (const Run& run : runs) {
    views.push_back(NarrowUnchecked(run.source->values(), dim, run.first, run.length));
  }
  return Join(views, dim);
}

}  // namespace

absl::StatusOr<KeyedTensor> KeyedTensor::Create(KeyList keys, std::vector<int64_t> length_per_key,
                                                at::Tensor values, int64_t key_dim) {
  if (std::ssize(length_per_key) != keys.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", length_per_key.size(),
                                                   " lengths for ", keys.size(),
                                                   " keys; give one for each"));
  }
  std::vector<int64_t> offsets(keys.size() + 1);
  for (int64_t k = 0; k < keys.size(); ++k) {
    if (length_per_key[k] < 0 ||
        __builtin_add_overflow(offsets[k], length_per_key[k], &offsets[k + 1])) {
      return absl::InvalidArgumentError(
          absl::StrCat("key '", keys[k], "' has the impossible length ", length_per_key[k]));
    }
  }
  ABSL_RETURN_IF_ERROR(CheckValues(values, key_dim, offsets.back()));
  Layout layout = {std::move(keys), std::move(length_per_key), std::move(offsets), key_dim};
  return KeyedTensor(std::make_shared<const Layout>(std::move(layout)), std::move(values));
}

absl::StatusOr<KeyedTensor> KeyedTensor::FromTensors(KeyList keys,
                                                     absl::Span<const at::Tensor> tensors,
                                                     int64_t key_dim) {
  if (keys.empty() || std::ssize(tensors) != keys.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", tensors.size(), " tensors for ",
                                                   keys.size(),
                                                   " keys; give one for each, and at least one"));
  }
  std::vector<int64_t> lengths;
  lengths.reserve(keys.size());
  for (int64_t k = 0; k < keys.size(); ++k) {
    ABSL_RETURN_IF_ERROR(CheckHasDim(tensors[k], key_dim)).SetPrepend()
        << "key '" << keys[k] << "': ";
    ABSL_RETURN_IF_ERROR(CheckJoinable(tensors[0], tensors[k], key_dim)).SetPrepend()
        << "key '" << keys[k] << "': ";
    lengths.push_back(tensors[k].size(key_dim));
  }
  ABSL_ASSIGN_OR_RETURN(at::Tensor values, Join({tensors.data(), tensors.size()}, key_dim));
  return Create(std::move(keys), std::move(lengths), std::move(values), key_dim);
}

absl::StatusOr<std::vector<at::Tensor>> KeyedTensor::Regroup(absl::Span<const KeyedTensor> tensors,
                                                             absl::Span<const KeyList> groups) {
  if (tensors.empty()) return absl::InvalidArgumentError("there are no tensors to regroup");
  const KeyedTensor& first = tensors.front();
  bool plain_columns = true;
  for (const KeyedTensor& tensor : tensors) {
    if (tensor.key_dim() != first.key_dim()) {
      return absl::InvalidArgumentError(absl::StrCat("the keys lie along dimension ",
                                                     first.key_dim(), " of one tensor and ",
                                                     tensor.key_dim(), " of another"));
    }
    ABSL_RETURN_IF_ERROR(CheckJoinable(first.values(), tensor.values(), first.key_dim()));
    plain_columns &= IsHostMatrix(tensor) && tensor.values().dtype() == first.values().dtype();
  }
  std::vector<at::Tensor> results(groups.size());
  for (size_t g = 0; g < groups.size(); ++g) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Run> runs, FindRuns(tensors, groups[g]));
    ABSL_ASSIGN_OR_RETURN(results[g], plain_columns ? CopyColumns(runs) : JoinViews(runs));
  }
  return results;
}

absl::StatusOr<KeyedTensor> KeyedTensor::WithValues(at::Tensor values) const {
  ABSL_RETURN_IF_ERROR(CheckValues(values, key_dim(), offset_per_key().back()));
  return KeyedTensor(layout_, std::move(values));
}

at::Tensor KeyedTensor::operator[](int64_t k) const {
  return NarrowUnchecked(values_, key_dim(), offset_per_key()[k], length_per_key()[k]);
}

absl::StatusOr<at::Tensor> KeyedTensor::Get(std::string_view key) const {
  ABSL_ASSIGN_OR_RETURN(const int64_t k, keys().Locate(key));
  return (*this)[k];
}

absl::StatusOr<NamedTensors> KeyedTensor::ToDict() const {
  ABSL_RETURN_IF_ERROR(keys().CheckUnique());
  NamedTensors dict;
  dict.reserve(keys().size());
  for (int64_t k = 0; k < keys().size(); ++k) dict.emplace_back(keys()[k], (*this)[k]);
  return dict;
}

}  // namespace regraft
