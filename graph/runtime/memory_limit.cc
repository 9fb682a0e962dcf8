#include "regraft/graph/runtime/memory_limit.h"

#include <malloc.h>

#include <utility>

#include "absl/base/no_destructor.h"
#include "c10/core/Allocator.h"
#include "c10/core/CPUAllocator.h"
#include "c10/util/Exception.h"

namespace regraft {

thread_local MemoryLimit* MemoryLimit::innermost_ = nullptr;

// Hands out the wrapped allocator's blocks as they are, but for their deleter. So either allocator
// can free what the other made, as libtorch's users of raw pointers do.
class MemoryLimit::Allocator final : public c10::Allocator {
 public:
  static Allocator& Installed() {
    static absl::NoDestructor<Allocator> allocator;
    return *allocator;
  }

  Allocator() { c10::SetCPUAllocator(this); }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes < kLeastCounted || !innermost_) return wrapped_.allocate(bytes);
    for (MemoryLimit* limit = innermost_; limit; limit = limit->outer_) limit->CheckRoom(bytes);
    BlockCache::Lease* spare = uses_malloc_ ? innermost_->spare_ : nullptr;
    const size_t rounded = spare ? spare->RoundUp(bytes) : bytes;
    void* reused = spare ? spare->Take(rounded) : nullptr;
    c10::DataPtr block =
        reused ? c10::DataPtr(reused, reused, free_, c10::kCPU) : wrapped_.allocate(rounded);
    if (free_ && block.compare_exchange_deleter(free_, Free)) {
      for (MemoryLimit* limit = innermost_; limit; limit = limit->outer_) {
        limit->Add(block.get_context(), bytes);
      }
    }
    return block;
  }

  c10::DeleterFnPtr raw_deleter() const override { return free_ ? Free : nullptr; }

  bool is_simple_data_ptr(const c10::DataPtr& block) const override {
    return wrapped_.is_simple_data_ptr(block);
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    wrapped_.copy_data(to, from, bytes);
  }

 private:
  // Counting smaller blocks would slow a small request down.
  static constexpr size_t kLeastCounted = 4096;

  static void Free(void* block) {
    BlockCache::Block owned(block, Installed().free_);
    if (!innermost_) return;
    const size_t bytes = innermost_->Remove(block);
    for (MemoryLimit* limit = innermost_->outer_; limit; limit = limit->outer_)
      limit->Remove(block);
    const size_t rounded = BlockCache::Lease::RoundUp(bytes);
    // The size may be that of an earlier block at this address, which another thread has freed.
    if (innermost_->spare_ && Installed().uses_malloc_ && malloc_usable_size(block) >= rounded) {
      innermost_->spare_->Keep(std::move(owned), rounded);
    }
  }

  c10::Allocator& wrapped_ = *c10::GetCPUAllocator();
  const c10::DeleterFnPtr free_ = wrapped_.raw_deleter();
  // On other processors libtorch may bring an allocator of its own.
#ifdef __x86_64__
  const bool uses_malloc_ = &wrapped_ == c10::GetDefaultCPUAllocator();
#else
  const bool uses_malloc_ = false;
#endif
};

MemoryLimit::MemoryLimit(uint64_t bytes, std::string_view cure, BlockCache::Lease* blocks)
    : outer_(innermost_), limit_(bytes == 0 ? UINT64_MAX : bytes), cure_(cure), spare_(blocks) {
  if (bytes == 0 && !blocks) return;
  Allocator::Installed();
  innermost_ = this;
}

MemoryLimit::~MemoryLimit() { innermost_ = outer_; }

void MemoryLimit::Charge(uint64_t count, uint64_t bytes_each) {
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes)) bytes = UINT64_MAX;
  for (MemoryLimit* limit = innermost_; limit; limit = limit->outer_) {
    limit->CheckRoom(bytes);
    limit->held_ += bytes;
  }
}

void MemoryLimit::CheckRoom(size_t bytes) const {
  TORCH_CHECK_WITH(OutOfMemoryError, bytes <= limit_ - held_, bytes, " more bytes, beside the ",
                   held_, " in use, would pass the limit of ", limit_, "; ", cure_);
}

void MemoryLimit::Add(const void* block, size_t bytes) {
  Remove(block);  // Another thread may have freed an earlier block at this address.
  blocks_.emplace(block, bytes);
  held_ += bytes;
}

size_t MemoryLimit::Remove(const void* block) {
  const auto entry = blocks_.extract(block);
  if (!entry) return 0;
  held_ -= entry.mapped();
  return entry.mapped();
}

}  // namespace regraft
