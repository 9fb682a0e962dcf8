#ifndef REGRAFT_GRAPH_TILES_USES_H_
#define REGRAFT_GRAPH_TILES_USES_H_

#include <algorithm>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Which steps write and read each buffer, for a pass that merges steps. Steps stay where they are
// until Sweep.
class Uses {
 public:
  explicit Uses(Program& program)
      : program_(program), buffers_(program.buffers.size()), dropped_(program.steps.size()) {
    for (Step& step : program.steps) Enter(step);
  }

  // The step that makes all of `input`'s buffer, if nothing but `reader` reads that. Or else null.
  Step* PrivateWriter(const Step& reader, const View& input) const {
    const auto& [writers, readers] = buffers_[input.buffer];
    const bool is_private =
        program_.BufferOf(input).kind == Buffer::Kind::kScratch && writers.size() == 1 &&
        std::ranges::all_of(readers, [&](Step* step) { return step == &reader; });
    return is_private ? writers[0] : nullptr;
  }

  const std::vector<Step*>& WritersOf(const View& view) const {
    return buffers_[view.buffer].writers;
  }

  // Whether `view` has each entry of its buffer once.
  bool IsWhole(const View& view) const {
    return view.count() == program_.BufferOf(view).size && view.is_dense();
  }

  // `merged` takes the place of `kept`, and `dropped` goes.
  void Merge(Step& kept, Step& dropped, Step merged) {
    Remove(kept);
    Remove(dropped);
    dropped_[&dropped - program_.steps.data()] = true;
    Enter(kept = std::move(merged));
  }

  bool IsDropped(const Step& step) const { return dropped_[&step - program_.steps.data()]; }

  void Sweep() && {
    std::vector<Step> kept;
    for (Step& step : program_.steps) {
      if (!IsDropped(step)) kept.push_back(std::move(step));
    }
    program_.steps = std::move(kept);
  }

 private:
  struct Users {
    std::vector<Step*> writers;
    std::vector<Step*> readers;
  };

  void Enter(Step& step) {
    buffers_[step.result.buffer].writers.push_back(&step);
    for (const View& input : step.inputs) buffers_[input.buffer].readers.push_back(&step);
  }

  void Remove(Step& step) {
    std::erase(buffers_[step.result.buffer].writers, &step);
    for (const View& input : step.inputs) std::erase(buffers_[input.buffer].readers, &step);
  }

  Program& program_;
  std::vector<Users> buffers_;
  std::vector<bool> dropped_;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_USES_H_
