#include "regraft/swap/modules/plain_lookups.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ATen/ops/cat.h"
#include "ATen/ops/tensor.h"
#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/sparse/embedding/overlaid_lookup.h"
#include "regraft/sparse/embedding/row_updates.h"
#include "regraft/sparse/embedding/table_rows.h"
#include "regraft/sparse/kernels/lookup.h"

namespace regraft {
namespace {

// Each tensor's first axis counts its bags, so that an error names the sample.
absl::StatusOr<KeyedJaggedTensor> AsFeatures(const EmbeddingCollection& collection,
                                             const Value::List& given) {
  std::vector<std::string> keys;
  for (const TableConfig& table : collection.tables())
    keys.insert(keys.end(), table.features.begin(), table.features.end());
  if (given.size() != keys.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it takes ", keys.size(), " tensors of ids, but got ", given.size()));
  }
  std::vector<at::Tensor> values;
  std::vector<int64_t> lengths;
  VariableStride stride;
  for (const Value& each : given) {
    const auto* ids = each.As<at::Tensor>();
    if (!ids || (ids->scalar_type() != at::kLong && ids->scalar_type() != at::kInt)) {
      return absl::InvalidArgumentError(
          absl::StrCat("ids must be int32 or int64; got ", each.Describe()));
    }
    const int64_t bags = ids->dim() == 0 || ids->numel() == 0 ? 1 : ids->size(0);
    values.push_back(ids->cpu().reshape(-1));
    lengths.insert(lengths.end(), bags, ids->numel() / bags);
    stride.stride_per_key.push_back(bags);
  }
  return KeyedJaggedTensor::FromLengths(std::move(keys), at::cat(values), at::tensor(lengths), {},
                                        stride);
}

}  // namespace

absl::StatusOr<Value> LookUpTensors(const EmbeddingCollection& collection, const Value::List& ids) {
  ABSL_ASSIGN_OR_RETURN(const KeyedJaggedTensor features, AsFeatures(collection, ids));
  ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict found, collection.Forward(features));
  Value::List rows;
  for (size_t i = 0; i < ids.size(); ++i) {
    at::DimVector sizes(ids[i].As<at::Tensor>()->sizes());
    sizes.push_back(collection.output_widths()[i]);
    rows.emplace_back(found[i].values().view(sizes));
  }
  return Value(std::move(rows));
}

CollectionRows::CollectionRows(const EmbeddingCollection& collection)
    : bad_ids_(collection.options().bad_ids) {
  const auto is_remote = [](const TableConfig& config) {
    return !config.table.store_key().empty();
  };
  if (!collection.options().device.is_cpu() || std::ranges::any_of(collection.tables(), is_remote))
    return;
  for (const TableConfig& config : collection.tables()) {
    tables_.insert(tables_.end(), config.features.size(), RowsOf(config.table));
  }
}

std::vector<int64_t> CollectionRows::LocalWidths() const {
  std::vector<int64_t> widths;
  for (const TableView& table : tables_) widths.push_back(table.encoding.dim);
  return widths;
}

bool CollectionRows::Read(absl::Span<const Bags> bags, const int64_t* ids, const float* weights,
                          const RowUpdates* updates) const {
  // Bags of one id are gathered, and then all those of a feature are as one bag to the kernel.
  const auto is_pooled = [&](const Bags& run) { return weights || run.size > 1; };
  size_t offset_count = 0;
  for (const Bags& run : bags) offset_count += 1 + (is_pooled(run) ? run.count : 1);
  absl::FixedArray<int64_t, 1024> offsets(offset_count);

  absl::InlinedVector<FeatureLookup, 64> gathered;
  absl::InlinedVector<FeatureLookup, 64> pooled;
  int64_t* next = offsets.data();
  int64_t most_bags = 0;
  for (const Bags& run : bags) {
    const auto [count, size] =
        is_pooled(run) ? std::pair(run.count, run.size) : std::pair(int64_t{1}, run.count);
    const TableView& table = tables_[run.feature];
    (is_pooled(run) ? pooled : gathered)
        .push_back({&table, Pooling::kSum, next, count, run.out, run.out_stride,
                    updates ? updates->Find(table) : nullptr});
    for (int64_t bag = 0; bag <= count; ++bag) *next++ = run.first_id + bag * size;
    most_bags = std::max(most_bags, count);
  }
  return !OverlaidLookup(GatherRows, {gathered, ids, nullptr, bad_ids_}, 0, 1) &&
         !OverlaidLookup(PoolBags, {pooled, ids, weights, bad_ids_}, 0, most_bags);
}

}  // namespace regraft
