#include "regraft/sparse/valkey/row_cache.h"

#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace regraft::valkey {
namespace {

// Reads one row, offers it if it was missing, and says whether it was there.
bool Touch(RowCache& cache, std::string_view table, int64_t index, int64_t row_bytes = 200) {
  std::string expected = absl::StrCat(index, table);
  expected.resize(row_bytes, static_cast<char>(index));
  std::string row(row_bytes, '?');
  const RowStore::Rows rows = {table, row_bytes, {&index, 1}, reinterpret_cast<uint8_t*>(&row[0])};
  if (cache.Read(rows).empty()) {
    EXPECT_EQ(row, expected);
    return true;
  }
  expected.copy(row.data(), row_bytes);
  cache.Insert(rows, {0});
  return false;
}

int Hits(RowCache& cache, std::string_view table, int count) {
  int hits = 0;
  for (int i = 0; i < count; ++i) hits += Touch(cache, table, i);
  return hits;
}

TEST(RowCacheTest, KeepsAllThatFitsAndTellsTablesAndSizesApart) {
  const auto cache = RowCache::Create(4 << 20).value();
  EXPECT_EQ(Hits(*cache, "a", 14'000), 0);
  EXPECT_EQ(Hits(*cache, "a", 14'000), 14'000);
  EXPECT_FALSE(Touch(*cache, "b", 1));
  EXPECT_FALSE(Touch(*cache, "a", 1, 100));
}

TEST(RowCacheTest, HoldsNothingWithoutRoom) {
  for (const size_t bytes : {0, 100, 4096}) {
    const auto cache = RowCache::Create(bytes).value();
    for (int i = 0; i < 2; ++i) EXPECT_FALSE(Touch(*cache, "a", 1, 5000));
  }
}

TEST(RowCacheTest, KeepsHotRowsThroughAScanAndMakesWayForNewOnes) {
  const auto cache = RowCache::Create(1 << 20).value();
  Hits(*cache, "earlier", 10'000);
  for (const std::string_view hot : {"monday", "tuesday"}) {
    for (int pass = 0; pass < 12; ++pass) Hits(*cache, hot, 3000);
    EXPECT_EQ(Hits(*cache, absl::StrCat("scan on ", hot), 50'000), 0);
    EXPECT_GT(Hits(*cache, hot, 3000), 2700) << hot;
  }
}

TEST(RowCacheTest, GivesTheRightBytesToManyThreadsWithRowsOfManySizes) {
  const auto cache = RowCache::Create(64 << 10).value();
  std::vector<std::jthread> threads;
  for (int seed = 1; seed <= 4; ++seed) {
    threads.emplace_back([&cache, seed] {
      constexpr int64_t kSizes[] = {1, 13, 64, 517, 6000};
      std::minstd_rand random(seed);
      int hits = 0;
      for (int i = 0; i < 50'000; ++i) {
        const int64_t popular = 1 + random() % 200;
        const int64_t index = random() % popular;
        hits += Touch(*cache, "a", index, kSizes[random() % 5]);
      }
      EXPECT_GT(hits, 1000);
    });
  }
}

}  // namespace
}  // namespace regraft::valkey
