#include "regraft/graph/runtime/block_cache.h"

#include <bit>
#include <utility>

namespace regraft {

BlockCache::Lease::~Lease() {
  if (blocks_.empty()) return;
  const std::scoped_lock lock(cache_.mutex_);
  cache_.idle_.push_back(std::move(blocks_));
}

size_t BlockCache::Lease::RoundUp(size_t bytes) {
  if (bytes < kMinBlockBytes || bytes > kMaxBytesPerCall) return bytes;
  const size_t unit = std::bit_floor(bytes) / 4;
  return (bytes + unit - 1) / unit * unit;
}

void* BlockCache::Lease::Take(size_t bytes) {
  if (bytes < kMinBlockBytes) return nullptr;
  // Only now, so that a call with no large tensor takes no lock.
  if (!std::exchange(has_asked_, true)) {
    const std::scoped_lock lock(cache_.mutex_);
    if (!cache_.idle_.empty()) {
      blocks_ = std::move(cache_.idle_.back());
      cache_.idle_.pop_back();
    }
  }
  auto entry = blocks_.extract(bytes);
  return entry ? entry.mapped().release() : nullptr;
}

void BlockCache::Lease::Keep(Block block, size_t bytes) {
  if (bytes < kMinBlockBytes || bytes > kMaxBytesPerCall) return;
  size_t total = bytes;
  for (const auto& [size, kept] : blocks_) total += size;
  // What was kept may be of sizes that no call asks for any more.
  if (total > kMaxBytesPerCall) blocks_.clear();
  blocks_.emplace(bytes, std::move(block));
}

}  // namespace regraft
