#include "regraft/graph/runtime/block_cache.h"

#include <optional>

#include "gtest/gtest.h"

namespace regraft {
namespace {

constexpr size_t kLarge = BlockCache::kMaxBytesPerCall / 2;

// Stands for some memory, and notes that it was freed.
BlockCache::Block BlockOf(bool& freed) {
  return {&freed, [](void* flag) { *static_cast<bool*>(flag) = true; }};
}

TEST(BlockCacheTest, ALaterCallGetsABlockOfItsSize) {
  bool freed = false;
  BlockCache cache;
  BlockCache::Lease(cache).Keep(BlockOf(freed), kLarge);
  BlockCache::Lease later(cache);
  EXPECT_EQ(later.Take(kLarge / 2), nullptr);
  EXPECT_EQ(later.Take(kLarge), &freed);
  EXPECT_EQ(later.Take(kLarge), nullptr);
  EXPECT_FALSE(freed);
}

TEST(BlockCacheTest, FreesWhatIsSmallOrPastItsBoundAndTheRestAtItsEnd) {
  bool small = false, first = false, second = false, third = false;
  std::optional<BlockCache> cache(std::in_place);
  {
    BlockCache::Lease call(*cache);
    call.Keep(BlockOf(small), BlockCache::kMinBlockBytes - 1);
    for (bool* freed : {&first, &second, &third}) call.Keep(BlockOf(*freed), kLarge);
  }
  EXPECT_TRUE(small && first && second);
  EXPECT_FALSE(third);
  cache.reset();
  EXPECT_TRUE(third);
}

}  // namespace
}  // namespace regraft
