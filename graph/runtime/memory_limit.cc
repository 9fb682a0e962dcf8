#include "regraft/graph/runtime/memory_limit.h"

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
    c10::DataPtr block = wrapped_.allocate(bytes);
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
    for (MemoryLimit* limit = innermost_; limit; limit = limit->outer_) limit->Remove(block);
    Installed().free_(block);
  }

  c10::Allocator& wrapped_ = *c10::GetCPUAllocator();
  const c10::DeleterFnPtr free_ = wrapped_.raw_deleter();
};

MemoryLimit::MemoryLimit(uint64_t bytes, std::string_view cure)
    : outer_(innermost_), limit_(bytes), cure_(cure) {
  if (bytes == 0) return;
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

void MemoryLimit::Remove(const void* block) {
  if (const auto entry = blocks_.extract(block)) held_ -= entry.mapped();
}

}  // namespace regraft
