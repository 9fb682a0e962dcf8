#ifndef REGRAFT_GRAPH_PICTURE_OVERVIEW_H_
#define REGRAFT_GRAPH_PICTURE_OVERVIEW_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "regraft/graph/ir/graph.h"

namespace regraft::picture {

// How data flows through a model, in a few dozen boxes:
//
//   ids -> tables -> cat -> experts.* x8 -> sum, sigmoid -> result
//
// A module is one box, or where there is room a frame around its parts. Repeats are drawn once, so
// a chain of them may show as a loop.
struct Overview {
  struct Frame {
    size_t parent = 0;
    std::string title;
  };

  struct Box {
    enum class Kind { kPort, kModule, kSwapped, kOperators };

    Kind kind = Kind::kPort;
    size_t frame = 0;
    std::string title;
    std::string detail;
    std::string contents;
    std::optional<ir::Type> gives;  // If all that other boxes take from it is such a tensor.
  };

  std::vector<Frame> frames;  // The first is the whole model, and each is after its parent.
  std::vector<Box> boxes;
  std::set<std::pair<size_t, size_t>> edges;
};

// What the modules that a graph calls hold, such as the names of tables, by their paths.
using Contents = std::map<std::string, std::vector<std::string>>;

// `inputs` has a leaf for each of the graph's inputs.
Overview Survey(const ir::Graph& graph, const ir::TreeSpec& inputs, const Contents& contents = {});

}  // namespace regraft::picture

#endif  // REGRAFT_GRAPH_PICTURE_OVERVIEW_H_
