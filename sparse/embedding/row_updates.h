#ifndef REGRAFT_SPARSE_EMBEDDING_ROW_UPDATES_H_
#define REGRAFT_SPARSE_EMBEDDING_ROW_UPDATES_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "regraft/sparse/embedding/row_overlay.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

// The overlays of a model's tables. A table is known by where its rows are: by its store key or,
// without one, by their address. So tables that share their rows share an overlay.
class RowUpdates {
 public:
  // While one of these lives, its thread's lookups read through `updates`, which may be null. That
  // reaches the lookups inside compound modules and users' own, which take no context.
  class Scope {
   public:
    explicit Scope(const RowUpdates* updates) : outer_(std::exchange(current_, updates)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { current_ = outer_; }

   private:
    const RowUpdates* outer_;
  };

  // Those of the thread's innermost Scope, or null.
  static const RowUpdates* Current() { return current_; }

  // Null if the table has none.
  const RowOverlay* Find(const TableView& table, std::string_view store_key = "") const {
    return store_key.empty() ? FindIn(local_, table.data) : FindIn(published_, store_key);
  }

  // `overlay` is not empty.
  void Set(const TableView& table, std::string_view store_key, RowOverlay overlay) {
    if (store_key.empty()) {
      local_.insert_or_assign(table.data, std::move(overlay));
    } else {
      published_.insert_or_assign(store_key, std::move(overlay));
    }
  }

  bool empty() const { return local_.empty() && published_.empty(); }

 private:
  static const RowOverlay* FindIn(const auto& overlays, const auto& key) {
    const auto found = overlays.find(key);
    return found == overlays.end() ? nullptr : &found->second;
  }

  static inline thread_local const RowUpdates* current_ = nullptr;

  absl::flat_hash_map<const uint8_t*, RowOverlay> local_;
  absl::flat_hash_map<std::string, RowOverlay> published_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_ROW_UPDATES_H_
