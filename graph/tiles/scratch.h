#ifndef REGRAFT_GRAPH_TILES_SCRATCH_H_
#define REGRAFT_GRAPH_TILES_SCRATCH_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace regraft::tiles {

// Memory that calls reuse, so that they take no page faults. It never has more blocks than were
// in use at one time. Thread-safe.
class ScratchPool {
  struct Block {
    std::shared_ptr<float[]> floats;
    int64_t size = 0;
  };

 public:
  // All programs share one pool, which is freed with the last of them.
  static std::shared_ptr<ScratchPool> Shared();

  // At least `size` floats, aligned to a cache line, for as long as this lives.
  class Lease {
   public:
    Lease(ScratchPool& pool, int64_t size);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    float* data() const { return block_.floats.get(); }

   private:
    ScratchPool& pool_;
    Block block_;
  };

 private:
  std::mutex mutex_;
  std::vector<Block> idle_;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_SCRATCH_H_
