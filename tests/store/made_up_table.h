#ifndef REGRAFT_TESTS_STORE_MADE_UP_TABLE_H_
#define REGRAFT_TESTS_STORE_MADE_UP_TABLE_H_

#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "regraft/sparse/embedding/row_store.h"

namespace regraft {

// A table whose rows follow from its name and their index, so that any answer can be checked.
struct MadeUpTable {
  std::string name;
  int64_t rows;
  int64_t row_bytes;

  std::string Bytes(const std::vector<int64_t>& indices) const {
    std::string bytes;
    for (const int64_t index : indices) {
      const size_t end = bytes.size() + row_bytes;
      const size_t hash = absl::HashOf(name, index);
      bytes.append(reinterpret_cast<const char*>(&hash), sizeof(hash));
      bytes.resize(end, static_cast<char>(hash));
    }
    return bytes;
  }

  static std::vector<int64_t> Range(int64_t begin, int64_t end) {
    std::vector<int64_t> indices(end - begin);
    std::iota(indices.begin(), indices.end(), begin);
    return indices;
  }

  // One random row from each of `count` equal parts.
  std::vector<int64_t> Sample(int count, int seed) const {
    std::minstd_rand random(seed + 1);
    std::vector<int64_t> indices = Range(0, count);
    for (int64_t& index : indices) index = index * (rows / count) + random() % (rows / count);
    return indices;
  }

  absl::Status Write(RowStore& store, int64_t begin, int64_t end) const {
    return store.Write(name, begin, row_bytes, Bytes(Range(begin, end)));
  }
  absl::Status Write(RowStore& store) const { return Write(store, 0, rows); }

  // Fails the test if the store succeeds with wrong bytes.
  absl::Status Read(RowStore& store, const std::vector<int64_t>& indices) const {
    std::string out(indices.size() * row_bytes, '?');
    absl::Status status =
        store.Read({{name, row_bytes, indices, reinterpret_cast<uint8_t*>(out.data())}});
    EXPECT_TRUE(!status.ok() || out == Bytes(indices)) << "wrong rows of " << name;
    return status;
  }
  absl::Status Read(RowStore& store) const { return Read(store, Range(0, rows)); }
};

}  // namespace regraft

#endif  // REGRAFT_TESTS_STORE_MADE_UP_TABLE_H_
