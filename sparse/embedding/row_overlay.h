#ifndef REGRAFT_SPARSE_EMBEDDING_ROW_OVERLAY_H_
#define REGRAFT_SPARSE_EMBEDDING_ROW_OVERLAY_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/row_index.h"

namespace regraft {

// Rows that take the place of some of a table's own. Immutable and thread-safe.
//
// Adding rows takes time in proportion to those alone. An overlay and its successors share one
// index, in which each row has the generation that added it, and each sees no generation past its
// own. Only a second successor of one overlay has to start from a copy.
class RowOverlay {
 public:
  struct Row {
    int64_t id;
    const uint8_t* bytes;
  };

  // Roughly what a row takes besides its bytes.
  static constexpr int64_t kBytesPerIndexEntry = 64;

  // Has no rows.
  explicit RowOverlay(int64_t row_bytes) : row_bytes_(row_bytes) {}

  // Copies the rows. Their ids are not negative, and of one that is repeated the last counts.
  absl::StatusOr<RowOverlay> With(absl::Span<const Row> rows) const;

  int64_t size() const { return index_ ? index_->size() : 0; }  // In distinct rows.
  int64_t row_bytes() const { return row_bytes_; }

  // Null if the table's own row holds.
  const uint8_t* Find(int64_t id) const;

  // For a quick look before Find. There is none while the overlay is empty.
  const RowIndex& index() const { return *index_; }

  // By rising id.
  std::vector<Row> Sorted() const;

 private:
  struct History;

  const uint8_t* Visible(const RowIndex::Version* version) const;
  std::vector<Row> List() const;

  // The same rows, without those that they replaced, and in a history of their own.
  absl::StatusOr<RowOverlay> Copy() const;

  // For an overlay that nobody else sees yet, and that has claimed its generation.
  absl::Status Add(absl::Span<const Row> rows);

  int64_t row_bytes_;
  std::shared_ptr<History> history_;
  std::shared_ptr<const RowIndex> index_;
  int64_t generation_ = 0;
  int64_t held_ = 0;  // Rows, with those that later ones hide.
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_ROW_OVERLAY_H_
