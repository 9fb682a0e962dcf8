#include "regraft/sparse/modules/managed_collision.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {
namespace {

bool IsSlotVector(const at::Tensor& tensor) {
  return IsHostTensor(tensor) && tensor.scalar_type() == at::kLong && tensor.dim() == 1 &&
         tensor.numel() > 0;
}

absl::Status CheckSlots(absl::Span<const int64_t> raw_ids, absl::Span<const int64_t> rows) {
  if (const auto stray = std::ranges::is_sorted_until(raw_ids); stray != raw_ids.end()) {
    return absl::InvalidArgumentError(absl::StrCat("the raw ids must be sorted, but slot ",
                                                   stray - raw_ids.begin(), " holds ", *stray,
                                                   " after ", stray[-1]));
  }
  for (size_t slot = 0; slot < rows.size(); ++slot) {
    if (rows[slot] >= 0 && rows[slot] < std::ssize(rows)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("slot ", slot, " maps to row ", rows[slot], " of a table of ", rows.size(),
                     " rows; give the mapping of the whole table, not of a shard"));
  }
  return absl::OkStatus();
}

absl::Status CheckIds(const at::Tensor& ids) {
  if (ids.is_cpu() && IsIndexType(ids.scalar_type()) && ids.dim() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "raw ids must be a 1-D CPU tensor of int32 or int64, but got ", DescribeTensor(ids)));
}

// Sets `rows[i]` from `ids[i]` for each i in [begin, end).
void Remap(const ManagedCollisionModule& module, const at::Tensor& ids, int64_t begin, int64_t end,
           at::Tensor& rows) {
  int64_t* const row = MutableElements<int64_t>(rows).data();
  VisitIndices(ids, [&](auto id) {
    for (int64_t i = begin; i < end; ++i) row[i] = module.RowOf(id[i]);
  });
}

}  // namespace

absl::StatusOr<ManagedCollisionModule> ManagedCollisionModule::Create(
    const at::Tensor& sorted_raw_ids, const at::Tensor& rows,
    std::optional<int64_t> input_modulus) {
  if (!IsSlotVector(sorted_raw_ids) || !IsSlotVector(rows) ||
      rows.numel() != sorted_raw_ids.numel()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the raw ids and their rows must be 1-D int64 CPU tensors of one size, not 0, but got ",
        DescribeTensor(sorted_raw_ids), " and ", DescribeTensor(rows)));
  }
  if (input_modulus && *input_modulus <= 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("the input modulus must be positive, but is ", *input_modulus));
  }
  ManagedCollisionModule module(sorted_raw_ids.contiguous(), rows.contiguous(), input_modulus);
  ABSL_RETURN_IF_ERROR(
      CheckSlots(Elements<int64_t>(module.sorted_raw_ids()), Elements<int64_t>(module.rows())));
  return module;
}

int64_t ManagedCollisionModule::RowOf(int64_t raw_id) const {
  if (input_modulus_) {
    raw_id %= *input_modulus_;
    if (raw_id < 0) raw_id += *input_modulus_;
  }
  // Leaving out the last slot makes the search end on a slot even when the id is beyond them all.
  const absl::Span<const int64_t> raw_ids = Elements<int64_t>(sorted_raw_ids_);
  const auto slot = std::lower_bound(raw_ids.begin(), raw_ids.end() - 1, raw_id);
  return *slot == raw_id ? Elements<int64_t>(rows_)[slot - raw_ids.begin()] : num_rows() - 1;
}

absl::StatusOr<JaggedTensor> ManagedCollisionModule::Forward(const JaggedTensor& feature) const {
  ABSL_RETURN_IF_ERROR(CheckIds(feature.values()));
  at::Tensor rows = NewHostTensor({feature.values().numel()}, at::kLong);
  Remap(*this, feature.values().contiguous(), 0, rows.numel(), rows);
  return feature.WithValues(std::move(rows));
}

absl::StatusOr<ManagedCollisionCollection> ManagedCollisionCollection::Create(
    std::vector<ManagedCollisionTable> tables) {
  std::vector<std::string> table_names;
  std::vector<std::string> feature_names;
  for (ManagedCollisionTable& table : tables) {
    if (table.features.empty()) table.features = {table.name};
    table_names.push_back(table.name);
    feature_names.insert(feature_names.end(), table.features.begin(), table.features.end());
  }
  if (const KeyList names = std::move(table_names); names.has_duplicates()) {
    return absl::InvalidArgumentError(
        absl::StrCat("two tables are both named '", *names.FirstDuplicate(), "'"));
  }
  KeyList features = std::move(feature_names);
  if (features.has_duplicates()) {
    return absl::InvalidArgumentError(
        absl::StrCat("feature '", *features.FirstDuplicate(),
                     "' would be remapped twice; send it under another name for each table"));
  }
  return ManagedCollisionCollection(std::move(tables), std::move(features));
}

absl::StatusOr<KeyedJaggedTensor> ManagedCollisionCollection::Forward(
    const KeyedJaggedTensor& features) const {
  ABSL_RETURN_IF_ERROR(CheckIds(features.values()));
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor raw, features.Select(features_));
  at::Tensor rows = NewHostTensor({raw.values().numel()}, at::kLong);
  int64_t first_key = 0;
  for (const ManagedCollisionTable& table : tables_) {
    const int64_t end_key = first_key + std::ssize(table.features);
    Remap(table.module, raw.values(), raw.first_value(first_key), raw.first_value(end_key), rows);
    first_key = end_key;
  }
  return raw.WithValues(std::move(rows));
}

}  // namespace regraft
