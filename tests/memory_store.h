#ifndef REGRAFT_TESTS_MEMORY_STORE_H_
#define REGRAFT_TESTS_MEMORY_STORE_H_

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "regraft/sparse/embedding/row_store.h"

namespace regraft {

// For one thread.
class MemoryStore final : public RowStore {
 public:
  absl::Status Read(absl::Span<const Rows> reads) override {
    ++rounds;
    for (Rows read : reads) {
      EXPECT_EQ(std::set(read.indices.begin(), read.indices.end()).size(), read.indices.size());
      for (const int64_t index : read.indices) {
        const auto row = rows.find({std::string(read.table), index});
        if (row == rows.end()) return absl::NotFoundError("a row is missing");
        read.out = std::ranges::copy(row->second, read.out).out;
      }
    }
    return absl::OkStatus();
  }

  absl::Status Write(std::string_view table, int64_t row, int64_t row_bytes,
                     std::string_view bytes) override {
    if (writes_left-- == 0) return absl::UnavailableError("the store is down");
    for (; !bytes.empty(); bytes.remove_prefix(row_bytes)) {
      rows[{std::string(table), row++}] = bytes.substr(0, row_bytes);
    }
    return absl::OkStatus();
  }

  absl::Status Erase(std::string_view, int64_t) override { return absl::UnimplementedError(""); }

  std::map<std::pair<std::string, int64_t>, std::string> rows;
  int rounds = 0;
  int writes_left = -1;
};

}  // namespace regraft

#endif  // REGRAFT_TESTS_MEMORY_STORE_H_
