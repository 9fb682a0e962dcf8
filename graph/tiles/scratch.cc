#include "regraft/graph/tiles/scratch.h"

#include <bit>
#include <utility>

#include "absl/base/no_destructor.h"
#include "regraft/graph/kernels/floats.h"

namespace regraft::tiles {

std::shared_ptr<ScratchPool> ScratchPool::Shared() {
  static std::mutex mutex;
  static absl::NoDestructor<std::weak_ptr<ScratchPool>> current;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<ScratchPool> pool = current->lock();
  if (!pool) *current = pool = std::make_shared<ScratchPool>();
  return pool;
}

ScratchPool::Lease::Lease(ScratchPool& pool, int64_t size) : pool_(pool) {
  if (const std::scoped_lock lock(pool.mutex_); !pool.idle_.empty()) {
    block_ = std::move(pool.idle_.back());
    pool.idle_.pop_back();
  }
  if (block_.size >= size) return;
  block_.size = static_cast<int64_t>(std::bit_ceil<uint64_t>(size));
  block_.floats = kernels::AllocateFloats(block_.size);
}

ScratchPool::Lease::~Lease() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(block_));
}

}  // namespace regraft::tiles
