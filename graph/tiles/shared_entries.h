#ifndef REGRAFT_GRAPH_TILES_SHARED_ENTRIES_H_
#define REGRAFT_GRAPH_TILES_SHARED_ENTRIES_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Which entries of a program's buffers are known to be the same in all samples. Those of constants
// are, and of inputs with a sample stride of 0.
class SharedEntries {
 public:
  enum class Kind { kPerSample, kMixed, kShared };

  explicit SharedEntries(const Program& program) : program_(program) {}

  void Mark(const View& view) {
    std::vector<bool>& marks = marks_[view.buffer];
    const View distinct = view.Distinct();
    if (distinct.count() == program_.BufferOf(view).size) return;
    marks.resize(program_.BufferOf(view).size);
    for (const int64_t place : distinct.Places()) marks[view.offset + place] = true;
  }

  Kind KindOf(const View& view) const { return Along(view.Unsqueeze(0), 0)[0]; }

  // The kind of each slice.
  std::vector<Kind> Along(const View& view, int64_t axis) const {
    const auto marks = marks_.find(view.buffer);
    const bool is_shared = program_.BufferOf(view).sample_stride == 0 ||
                           (marks != marks_.end() && marks->second.empty());
    std::vector<Kind> kinds(view.sizes[axis], is_shared ? Kind::kShared : Kind::kPerSample);
    if (is_shared || marks == marks_.end()) return kinds;
    const Dims places = view.Select(axis, 0).Distinct().Places();
    for (int64_t first = view.offset; Kind& kind : kinds) {
      const int64_t count = std::ranges::count_if(
          places, [&](int64_t place) { return marks->second[first + place]; });
      if (count > 0) kind = count == std::ssize(places) ? Kind::kShared : Kind::kMixed;
      first += view.strides[axis];
    }
    return kinds;
  }

  // The kind of each run that a take copies from `in`.
  std::vector<Kind> OfRuns(const Take& take, const View& in) const {
    std::vector<Kind> kinds;
    for (const int64_t place : take.places)
      kinds.push_back(KindOf({in.buffer, in.element, in.offset + place, {take.run}, {1}}));
    return kinds;
  }

 private:
  const Program& program_;
  // Empty for a buffer that was marked whole, and absent for one with no mark.
  absl::flat_hash_map<int, std::vector<bool>> marks_;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_SHARED_ENTRIES_H_
