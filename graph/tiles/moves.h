#ifndef REGRAFT_GRAPH_TILES_MOVES_H_
#define REGRAFT_GRAPH_TILES_MOVES_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Buffers that are to become runs of entries in other buffers.
class Moves {
 public:
  // False if the buffer has a new home already.
  bool Add(int buffer, int into, int64_t offset) {
    return homes_.try_emplace(buffer, into, offset).second;
  }

  void Apply(Program& program) const {
    for (Step& step : program.steps) {
      Follow(step.result);
      for (View& input : step.inputs) Follow(input);
    }
  }

 private:
  void Follow(View& view) const {
    for (auto home = homes_.find(view.buffer); home != homes_.end();
         home = homes_.find(view.buffer)) {
      view.buffer = home->second.first;
      view.offset += home->second.second;
    }
  }

  absl::flat_hash_map<int, std::pair<int, int64_t>> homes_;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_MOVES_H_
