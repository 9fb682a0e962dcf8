#include "regraft/sparse/embedding/row_overlay.h"

#include <atomic>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

#include "gtest/gtest.h"

namespace regraft {
namespace {

// An overlay whose rows are numbers, beside the map that it should equal.
struct Twin {
  Twin With(const std::vector<int64_t>& ids, int64_t value) const {
    Twin next = *this;
    std::deque<int64_t> values;
    std::vector<RowOverlay::Row> rows;
    for (const int64_t id : ids) {
      next.expected[id] = values.emplace_back(value++);
      rows.push_back({id, reinterpret_cast<const uint8_t*>(&values.back())});
    }
    next.overlay = overlay.With(rows).value();
    return next;
  }

  bool Holds(int64_t id) const {
    const uint8_t* row = overlay.Find(id);
    const auto found = expected.find(id);
    if (found == expected.end()) return row == nullptr;
    return row && overlay.index().filter().MayHave(id) && std::memcmp(row, &found->second, 8) == 0;
  }

  RowOverlay overlay{8};
  std::map<int64_t, int64_t> expected;
};

std::vector<int64_t> Range(int64_t first, int64_t count) {
  std::vector<int64_t> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

// Most extend the newest overlay and some an older one, so indexes grow, fork and are copied.
TEST(RowOverlayTest, EachOverlayKeepsItsOwnRowsWhateverFollows) {
  for (const int64_t spread : {int64_t{1}, int64_t{1} << 20, int64_t{1} << 50}) {
    constexpr int64_t kIds = 600;
    std::mt19937_64 random(spread);
    std::vector<Twin> twins(1);
    for (int step = 0; step < 150; ++step) {
      std::vector<int64_t> ids(random() % 60);
      for (int64_t& id : ids) id = random() % (step % 2 ? 20 : kIds) * spread;
      const size_t parent = step % 30 == 29 ? random() % twins.size() : twins.size() - 1;
      twins.push_back(twins[parent].With(ids, step * 1000));
    }
    for (const Twin& twin : twins) {
      for (int64_t id = 0; id < kIds; ++id) ASSERT_TRUE(twin.Holds(id * spread)) << id;
      ASSERT_EQ(twin.overlay.size(), twin.expected.size());
      std::vector<std::pair<const int64_t, int64_t>> listed;
      for (const auto& [id, row] : twin.overlay.Sorted())
        std::memcpy(&listed.emplace_back(id, 0).second, row, 8);
      ASSERT_TRUE(std::ranges::equal(listed, twin.expected));
    }
  }
}

TEST(RowOverlayTest, SharesEarlierRowsUntilMostAreReplaced) {
  Twin twin = Twin().With(Range(0, 10), 0);
  const uint8_t* row = twin.overlay.Find(3);
  for (int64_t step = 1; step <= 50; ++step) twin = twin.With(Range(10 * step, 10), 0);
  twin = twin.With(Range(10, 500), 1).With(Range(10, 10), 2);
  EXPECT_EQ(twin.overlay.Find(3), row);
  EXPECT_NE(twin.With(Range(10, 1), 3).overlay.Find(3), row);
}

TEST(RowOverlayTest, FilterTurnsAwayMostOtherIds) {
  std::mt19937_64 random;
  std::vector<int64_t> ids(8'000);  // Nearly as full as an index gets.
  for (int64_t& id : ids) id = random() % 1'000'000;
  const Twin twin = Twin().With(ids, 0);
  int passed = 0;
  for (int64_t id = 0; id < 100'000; ++id) passed += twin.overlay.index().filter().MayHave(id);
  EXPECT_LT(passed, 6'000);
}

TEST(RowOverlayTest, ReadersAreUndisturbedByWriters) {
  const Twin old = Twin().With(Range(0, 3000), 0);
  std::atomic<int> writing = 2;
  const auto write = [&](int64_t value) {
    Twin twin = old;
    for (int64_t step = 0; step < 60; ++step) twin = twin.With(Range(2000 + 50 * step, 100), value);
    for (int64_t id = 0; id < 6000; ++id) EXPECT_TRUE(twin.Holds(id));
    --writing;
  };
  const std::jthread first(write, 10'000);
  const std::jthread second(write, 20'000);
  do {
    for (int64_t id = 0; id < 6000; ++id) ASSERT_TRUE(old.Holds(id));
  } while (writing > 0);
}

}  // namespace
}  // namespace regraft
