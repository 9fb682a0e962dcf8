#include "regraft/sparse/valkey/table_layout.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace regraft::valkey {
namespace {

// With the server's own header, a block just fills an allocation of 64 KiB.
constexpr int64_t kBlockBytes = 65504;

// A brace would start a hash tag, and put the whole table in one slot.
std::string Prefix(std::string_view table) {
  return absl::StrCat("regraft:1:", absl::StrReplaceAll(table, {{"%", "%25"}, {"{", "%7B"}}), ":");
}

template <typename Integer>
std::string_view BytesOf(const Integer& value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

std::string TableLayout::RowBytesKey(std::string_view table) { return Prefix(table) + "row_bytes"; }

std::string TableLayout::UsersKey(std::string_view table) { return Prefix(table) + "users"; }

TableLayout::TableLayout(std::string_view table, int64_t row_bytes)
    : prefix_(Prefix(table)),
      prefix_crc_(absl::ComputeCrc32c(prefix_)),
      row_bytes_(row_bytes),
      rows_per_block_(std::max<int64_t>(1, kBlockBytes / record_bytes())) {}

std::string TableLayout::Key(int64_t index) const {
  return absl::StrCat(prefix_, index / rows_per_block_);
}

void TableLayout::AppendRecord(int64_t index, std::string_view row, std::string& out) const {
  absl::StrAppend(&out, row, BytesOf(Checksum(index, row)));
}

bool TableLayout::IsRecord(int64_t index, std::string_view record) const {
  return std::ssize(record) == record_bytes() &&
         record.ends_with(BytesOf(Checksum(index, record.substr(0, row_bytes_))));
}

uint32_t TableLayout::Checksum(int64_t index, std::string_view row) const {
  const absl::crc32c_t crc =
      absl::ExtendCrc32c(absl::ExtendCrc32c(prefix_crc_, BytesOf(index)), row);
  return std::max<uint32_t>(static_cast<uint32_t>(crc), 1);
}

}  // namespace regraft::valkey
