#ifndef REGRAFT_GRAPH_RUNTIME_MEMORY_LIMIT_H_
#define REGRAFT_GRAPH_RUNTIME_MEMORY_LIMIT_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/runtime/block_cache.h"

namespace regraft {

// While one of these lives, the CPU tensors that its thread makes and has not yet freed may take
// only so many bytes. One that would take more is never allocated: libtorch throws
// c10::OutOfMemoryError. Limits may nest, and then all hold.
//
// An operator can ask for any amount, so only the allocator can tell in time. The first limit
// therefore wraps libtorch's CPU allocator, which behaves as before wherever there is none.
class MemoryLimit {
 public:
  // 0 bytes sets no limit. `cure` ends the error's message, and must outlive this.
  // Tensors take their blocks from `blocks` and leave them there, unless it is null.
  MemoryLimit(uint64_t bytes, std::string_view cure, BlockCache::Lease* blocks = nullptr);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit();

  // Counts `count` items of `bytes_each` that are not tensors against the thread's limits, until
  // those end. Throws if they do not fit.
  static void Charge(uint64_t count, uint64_t bytes_each);

 private:
  class Allocator;

  void CheckRoom(size_t bytes) const;
  void Add(const void* block, size_t bytes);
  size_t Remove(const void* block);  // Gives its size, or 0 if it was not counted.

  static thread_local MemoryLimit* innermost_;

  MemoryLimit* outer_;
  uint64_t limit_;
  std::string_view cure_;
  BlockCache::Lease* spare_;
  uint64_t held_ = 0;
  absl::flat_hash_map<const void*, size_t> blocks_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_MEMORY_LIMIT_H_
