#ifndef REGRAFT_GRAPH_RUNTIME_BLOCK_CACHE_H_
#define REGRAFT_GRAPH_RUNTIME_BLOCK_CACHE_H_

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace regraft {

// The memory of large tensors that a model's calls have freed, kept for its later calls. malloc
// would return it to the system, and the page faults can take longer than the operators.
// Thread-safe.
class BlockCache {
 public:
  static constexpr size_t kMinBlockBytes = 128 << 10;
  // For each call, of as many as have run at one time.
  static constexpr size_t kMaxBytesPerCall = 64 << 20;

  using Block = std::unique_ptr<void, void (*)(void*)>;

  // What one call may use while it runs.
  class Lease {
   public:
    explicit Lease(BlockCache& cache) : cache_(cache) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // What to allocate for a tensor, so that its block will fit others of nearly its size.
    static size_t RoundUp(size_t bytes);

    // These take sizes that are rounded up. Take gives null if there is no such block.
    void* Take(size_t bytes);
    void Keep(Block block, size_t bytes);

   private:
    BlockCache& cache_;
    bool has_asked_ = false;
    std::multimap<size_t, Block> blocks_;
  };

 private:
  std::mutex mutex_;
  std::vector<std::multimap<size_t, Block>> idle_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_BLOCK_CACHE_H_
