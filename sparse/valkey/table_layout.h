#ifndef REGRAFT_SPARSE_VALKEY_TABLE_LAYOUT_H_
#define REGRAFT_SPARSE_VALKEY_TABLE_LAYOUT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"

namespace regraft::valkey {

// Where a table's rows are among the keys. This is version 1 of a stored format, which
// docs/remote-tables.md defines: a change needs a new version beside it.
//
// A row and its checksum make a record, and consecutive records make a block, which is one string.
class TableLayout {
 public:
  // The key whose value is the size of the table's rows, in decimal.
  static std::string RowBytesKey(std::string_view table);

  // The key whose value tells which files need the table's rows.
  static std::string UsersKey(std::string_view table);

  TableLayout(std::string_view table, int64_t row_bytes);

  int64_t record_bytes() const { return row_bytes_ + kChecksumBytes; }
  int64_t rows_per_block() const { return rows_per_block_; }

  // The key of the block that holds a row, and where in it the row's record starts.
  std::string Key(int64_t index) const;
  int64_t Offset(int64_t index) const { return index % rows_per_block_ * record_bytes(); }

  void AppendRecord(int64_t index, std::string_view row, std::string& out) const;

  // Whether AppendRecord made `record`, for this table and index. Never true of zeros, which is
  // what the server fills the gaps in a block with.
  bool IsRecord(int64_t index, std::string_view record) const;

 private:
  static constexpr int64_t kChecksumBytes = sizeof(uint32_t);

  uint32_t Checksum(int64_t index, std::string_view row) const;

  std::string prefix_;
  absl::crc32c_t prefix_crc_;
  int64_t row_bytes_;
  int64_t rows_per_block_;
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_TABLE_LAYOUT_H_
