#include "regraft/sparse/embedding/fetched_rows.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/row_overlay.h"

namespace regraft {

struct FetchedRows::LocalTable {
  // A bad id stays as it is, and so is a bad id of the smaller table too.
  int64_t Renumber(int64_t id) {
    if (id < 0 || id >= view.rows) return id;
    const auto [entry, is_new] = numbers.try_emplace(id, indices.size());
    if (is_new) indices.push_back(id);
    return entry->second;
  }

  // Shrinks the view to the rows that were numbered, and says where to read them to.
  RowStore::Rows MakeRoom() {
    view.rows = std::ssize(indices);
    view.row_stride = view.row_bytes;
    bytes = std::make_unique_for_overwrite<uint8_t[]>(view.rows * view.row_bytes);
    view.data = bytes.get();
    return {key, view.row_bytes, indices, bytes.get()};
  }

  void Overwrite() {
    for (int64_t i = 0; overlay && i < view.rows; ++i) {
      if (const uint8_t* fresh = overlay->Find(indices[i]))
        std::copy_n(fresh, view.row_bytes, &bytes[i * view.row_bytes]);
    }
  }

  std::string_view key;
  TableView view;
  const RowOverlay* overlay = nullptr;
  absl::flat_hash_map<int64_t, int64_t> numbers;
  std::vector<int64_t> indices;
  std::unique_ptr<uint8_t[]> bytes;
};

absl::StatusOr<std::unique_ptr<const FetchedRows>> FetchedRows::Fetch(
    RowStore& store, const LookupRequest& request, absl::Span<const std::string_view> keys) {
  std::unique_ptr<FetchedRows> self(new FetchedRows);
  absl::flat_hash_map<std::pair<std::string_view, int64_t>, LocalTable*> by_key;
  const auto table_for = [&](std::string_view key, const TableView& view) {
    LocalTable*& table = by_key[{key, view.row_bytes}];
    if (table && table->view.rows == view.rows && table->view.encoding == view.encoding &&
        table->view.pruned_ids == view.pruned_ids) {
      return table;
    }
    table = self->tables_.emplace_back(std::make_shared<LocalTable>(key, view)).get();
    if (request.bad_ids == BadIdPolicy::kRowZero) table->Renumber(0);
    return table;
  };

  // A feature may be looked up in several tables, so each lookup gets its own copy of the ids.
  for (size_t i = 0; i < keys.size(); ++i) {
    FeatureLookup& feature = self->features_.emplace_back(request.features[i]);
    LocalTable* table = keys[i].empty() ? nullptr : table_for(keys[i], *feature.table);
    if (table) {
      feature.table = &table->view;
      table->overlay = std::exchange(feature.overlay, nullptr);
    }
    const int64_t first = feature.offsets[0];
    const int64_t last = feature.offsets[feature.num_bags];
    for (int64_t bag = 0; bag <= feature.num_bags; ++bag) {
      self->offsets_.push_back(feature.offsets[bag] - first + std::ssize(self->ids_));
    }
    if (table) {
      const size_t most = std::min(table->view.rows, std::ssize(table->indices) + last - first);
      table->numbers.reserve(most);
    }
    const auto copy_ids = [&](const auto* ids) {
      for (int64_t at = first; at < last; ++at) {
        self->ids_.push_back(table ? table->Renumber(ids[at]) : ids[at]);
      }
    };
    std::visit(copy_ids, request.ids);
    if (request.weights) {
      self->weights_.insert(self->weights_.end(), request.weights + first, request.weights + last);
    }
  }

  const int64_t* offsets = self->offsets_.data();
  for (FeatureLookup& feature : self->features_) {
    feature.offsets = offsets;
    offsets += feature.num_bags + 1;
  }
  self->request_ = {self->features_, self->ids_.data(),
                    request.weights ? self->weights_.data() : nullptr, request.bad_ids,
                    request.pruned_ids};

  std::vector<RowStore::Rows> reads;
  for (const auto& table : self->tables_) {
    if (const RowStore::Rows rows = table->MakeRoom(); !rows.indices.empty()) reads.push_back(rows);
  }
  if (!reads.empty()) {
    ABSL_RETURN_IF_ERROR(store.Read(reads));
  }
  for (const auto& table : self->tables_) table->Overwrite();
  return self;
}

}  // namespace regraft
