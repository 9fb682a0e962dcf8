// How many samples each step takes at a time, and where their buffers lie.
//
// A wide layer needs many rows to pay for fetching its weights, while attention over a history
// fills the cache with two samples. So a tile goes through *stages*, and each stage cuts it up as
// it likes:
//
//   tile of 96:  attention, 2 at a time | layer, 96 | layer, 96 | gates and towers, 48 at a time

#ifndef REGRAFT_GRAPH_TILES_SCHEDULE_H_
#define REGRAFT_GRAPH_TILES_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Tiles shrink to keep a thread's scratch memory within this. A sample that needs more cannot run.
inline constexpr int64_t kMaxScratchFloats = 4 << 20;

// The product kernels take this many rows at a time.
inline constexpr int64_t kTileRows = 6;

inline constexpr int64_t kLineFloats = 16;
constexpr int64_t Lines(int64_t floats) { return (floats + kLineFloats - 1) / kLineFloats; }

// Sizes and slots count floats for one sample. For `n` samples, they are `n` times as large.
struct Schedule {
  struct Placement {
    int buffer;
    bool is_local;  // It lives only within the stage, and holds only the samples in hand.
    int64_t slot;   // Of a scratch buffer, among the stage's local ones or among those of the tile.
  };

  struct Stage {
    size_t begin = 0;  // Its steps.
    size_t end = 0;
    int64_t samples = 0;
    int64_t local_size = 0;
    std::vector<Placement> buffers;
  };

  int64_t ScratchFloats(int64_t samples) const;

  std::vector<Stage> stages;
  int64_t tile_samples = 0;
  int64_t tile_size = 0;
  // Roughly what a sample costs, in multiply-adds: in wide layers, and in all steps.
  int64_t wide_work = 0;
  int64_t work = 0;
  // The same if its rows are in the cache, as shared ones would be, and with what each step takes.
  int64_t cached_work = 0;
};

// Also sets the sample strides of the program's scratch buffers.
Schedule MakeSchedule(Program& program);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_SCHEDULE_H_
