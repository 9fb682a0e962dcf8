#ifndef REGRAFT_SPARSE_EMBEDDING_ROW_STORE_H_
#define REGRAFT_SPARSE_EMBEDDING_ROW_STORE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace regraft {

// Holds the rows of tables outside this process. Implementations are thread-safe.
//
// A table is known by a key, and the rows under one key never change, so they may be cached for
// good. Rows are opaque bytes of one size.
class RowStore {
 public:
  // Some rows of one table, and where they go.
  struct Rows {
    std::string_view table;
    int64_t row_bytes = 0;
    absl::Span<const int64_t> indices;  // Distinct, and all within the table.
    uint8_t* out = nullptr;             // For `indices.size()` rows, end to end.
  };

  // How many rows Read has given.
  struct Counts {
    int64_t cached = 0;
    int64_t fetched = 0;
  };

  virtual ~RowStore() = default;

  // Fills in every row, or fails. A row that is missing or has another size is an error.
  virtual absl::Status Read(absl::Span<const Rows> reads) = 0;

  // Stores consecutive rows, which `rows` has end to end. Storing them again is harmless.
  virtual absl::Status Write(std::string_view table, int64_t first_row, int64_t row_bytes,
                             std::string_view rows) = 0;

  // Removes whichever of the table's first `row_count` rows are there.
  virtual absl::Status Erase(std::string_view table, int64_t row_count) = 0;

  // Files that were made by applying deltas share tables. These note that the file `user` needs a
  // table's rows, or no longer does, and Release tells whether any file still does. The one that
  // wrote the rows is "", and needs them from the start. Both may be repeated.
  //
  // A store that keeps no such notes leaves it to its owner to erase only what nobody needs.
  virtual absl::Status Retain(std::string_view /*table*/, std::string_view /*user*/) {
    return absl::OkStatus();
  }
  virtual absl::StatusOr<bool> Release(std::string_view /*table*/, std::string_view /*user*/) {
    return false;
  }

  // Zeros from a store that does not count.
  virtual Counts counts() const { return {}; }
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_ROW_STORE_H_
