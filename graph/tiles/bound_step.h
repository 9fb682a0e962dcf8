// Steps that are ready to run: their loops are chosen and their weights packed.

#ifndef REGRAFT_GRAPH_TILES_BOUND_STEP_H_
#define REGRAFT_GRAPH_TILES_BOUND_STEP_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// The threads that a call may use.
struct Team {
  int64_t size = 1;
  // Calls `work(i)` for each `i` below `count`, on up to `size` threads, and waits.
  void (*run)(int64_t count, absl::FunctionRef<void(int64_t)> work) = nullptr;
};

// The samples that a step has in hand.
struct Tile {
  template <typename Entry = float>
  Entry* Start(const View& view) const {
    return static_cast<Entry*>(buffers[view.buffer]) + view.offset;
  }

  void* const* buffers;  // Where each has the first sample's entries.
  int64_t samples;
  Team team;  // For a step that is large enough to share out.
  const RowUpdates* updates = nullptr;
};

// False if a bad id is to fail the call. Keeps no reference to the program.
using BoundStep = std::function<bool(const Tile&)>;

BoundStep BindMap(const Program& program, const Step& step);

// The layer is packed.
BoundStep BindLayer(const Program& program, const Step& step);

// One table-batched call. All have one source, and all have weights or none has.
BoundStep BindLookups(const Program& program, absl::Span<const Step> steps);

// A step of any other kind.
BoundStep BindRows(const Program& program, const Step& step);

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_BOUND_STEP_H_
