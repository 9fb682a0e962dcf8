#include "regraft/sparse/embedding/patched_store.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft {
namespace {

// A table's patches, ready to search. Valid while they are.
class Directory {
 public:
  struct Place {
    size_t part;
    int64_t row;
  };

  explicit Directory(const Patches& patches) : parts_(patches.parts) {
    for (const Patches::Part& part : parts_) starts_.push_back(starts_.back() + part.rows);
    if (parts_.empty()) return;
    const absl::Span<const int64_t> both = Elements<int64_t>(patches.places);
    ids_ = both.first(both.size() / 2);
    places_ = both.last(both.size() / 2);
  }

  absl::Span<const int64_t> ids() const { return ids_; }
  const Patches::Part& part(size_t index) const { return parts_[index]; }

  absl::StatusOr<Place> At(size_t position) const {
    const int64_t place = places_[position];
    if (place < 0 || place >= starts_.back()) {
      return absl::DataLossError("the file's list of changed rows is damaged; copy it again");
    }
    const size_t part = std::ranges::upper_bound(starts_, place) - starts_.begin() - 1;
    return Place{part, place - starts_[part]};
  }

 private:
  absl::Span<const Patches::Part> parts_;
  std::vector<int64_t> starts_ = {0};
  absl::Span<const int64_t> ids_;
  absl::Span<const int64_t> places_;
};

// The rows of one read that lie under one key.
struct Share {
  void Deliver() const {
    for (size_t i = 0; i < targets.size(); ++i)
      std::copy_n(&bytes[i * row_bytes], row_bytes, targets[i]);
  }

  std::string_view key;
  int64_t row_bytes = 0;
  std::vector<int64_t> indices;
  std::vector<uint8_t*> targets;
  std::vector<uint8_t> bytes;
};

absl::Status Divide(const RowStore::Rows& rows, const Directory& directory,
                    std::deque<Share>& shares) {
  std::map<std::string_view, Share*> by_key;
  for (size_t i = 0; i < rows.indices.size(); ++i) {
    std::string_view key = rows.table;
    int64_t index = rows.indices[i];
    const absl::Span<const int64_t> ids = directory.ids();
    if (const auto* id = std::ranges::lower_bound(ids, index); id != ids.end() && *id == index) {
      ABSL_ASSIGN_OR_RETURN(const Directory::Place place, directory.At(id - ids.begin()));
      key = directory.part(place.part).key;
      index = place.row;
    }
    Share*& share = by_key[key];
    if (!share) share = &shares.emplace_back(key, rows.row_bytes);
    share->indices.push_back(index);
    share->targets.push_back(rows.out + i * rows.row_bytes);
  }
  return absl::OkStatus();
}

class PatchedStore final : public RowStore {
 public:
  PatchedStore(std::shared_ptr<RowStore> store, PatchesByKey patches)
      : store_(std::move(store)), patches_(std::move(patches)) {
    for (const auto& [key, of_table] : patches_) directories_.emplace(key, of_table);
  }

  // Still one round to the store.
  absl::Status Read(absl::Span<const Rows> reads) override {
    std::vector<Rows> divided;
    std::deque<Share> shares;
    for (const Rows& rows : reads) {
      if (const auto found = directories_.find(rows.table); found != directories_.end()) {
        ABSL_RETURN_IF_ERROR(Divide(rows, found->second, shares));
      } else {
        divided.push_back(rows);
      }
    }
    for (Share& share : shares) {
      share.bytes.resize(share.indices.size() * share.row_bytes);
      divided.push_back({share.key, share.row_bytes, share.indices, share.bytes.data()});
    }
    ABSL_RETURN_IF_ERROR(store_->Read(divided));
    for (const Share& share : shares) share.Deliver();
    return absl::OkStatus();
  }

  absl::Status Write(std::string_view table, int64_t first_row, int64_t row_bytes,
                     std::string_view rows) override {
    return store_->Write(table, first_row, row_bytes, rows);
  }
  absl::Status Erase(std::string_view table, int64_t row_count) override {
    return store_->Erase(table, row_count);
  }
  absl::Status Retain(std::string_view table, std::string_view user) override {
    return store_->Retain(table, user);
  }
  absl::StatusOr<bool> Release(std::string_view table, std::string_view user) override {
    return store_->Release(table, user);
  }
  Counts counts() const override { return store_->counts(); }

 private:
  const std::shared_ptr<RowStore> store_;
  const PatchesByKey patches_;
  std::map<std::string_view, Directory> directories_;
};

}  // namespace

absl::StatusOr<Patches> Patches::With(absl::Span<const RowOverlay::Row> rows,
                                      std::string key) const {
  const Directory old(*this);
  std::vector<std::pair<int64_t, Directory::Place>> merged;
  for (int64_t row = 0; row < std::ssize(rows); ++row)
    merged.push_back({rows[row].id, {parts.size(), row}});
  for (size_t i = 0; i < old.ids().size(); ++i) {
    if (std::ranges::binary_search(rows, old.ids()[i], {}, &RowOverlay::Row::id)) continue;
    ABSL_ASSIGN_OR_RETURN(const Directory::Place place, old.At(i));
    merged.emplace_back(old.ids()[i], place);
  }
  std::ranges::inplace_merge(merged, merged.begin() + rows.size(), {},
                             [](const auto& entry) { return entry.first; });

  Patches next;
  ABSL_ASSIGN_OR_RETURN(next.places, TryNewHostTensor({2, std::ssize(merged)}, at::kLong));
  const absl::Span<int64_t> out = MutableElements<int64_t>(next.places);
  const Part added{std::move(key), std::ssize(rows)};
  std::map<size_t, int64_t> starts;  // Of the parts that are kept.
  int64_t end = 0;
  for (size_t i = 0; i < merged.size(); ++i) {
    const auto& [id, place] = merged[i];
    const auto [start, is_first] = starts.try_emplace(place.part, end);
    if (is_first)
      end += next.parts.emplace_back(place.part < parts.size() ? parts[place.part] : added).rows;
    out[i] = id;
    out[merged.size() + i] = start->second + place.row;
  }
  return next;
}

std::shared_ptr<RowStore> Patched(std::shared_ptr<RowStore> store, PatchesByKey patches) {
  if (!store || patches.empty()) return store;
  return std::make_shared<PatchedStore>(std::move(store), std::move(patches));
}

}  // namespace regraft
