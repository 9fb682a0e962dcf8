#ifndef REGRAFT_GRAPH_REGIONS_LOWERING_H_
#define REGRAFT_GRAPH_REGIONS_LOWERING_H_

#include <functional>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/tiles/builder.h"

namespace regraft::regions {

// The module at a path, if it is a RowSource. Or else null.
using RowSources = std::function<const tiles::RowSource*(std::string_view path)>;

// How a tensor of that type is stored. Nothing for one that no tile program can read.
std::optional<kernels::Element> ElementOf(const ir::Type& type);

// Turns nodes into the steps of a tile program, as they would be with a batch of one sample. That
// is right only for nodes that keep samples apart.
class Lowering {
 public:
  struct Surroundings {
    // One sample's part of a tensor. Nothing unless that has a fixed size.
    std::function<std::optional<tiles::Dims>(const ir::Value&)> sizes_of;
    // Brings in a tensor that no lowered node has made, as an input or a constant. Asked only once.
    std::function<std::optional<tiles::View>(const ir::Value&, tiles::Dims, tiles::Builder&)>
        bring_in;
    RowSources row_sources;
  };

  explicit Lowering(const Surroundings& surroundings) : surroundings_(surroundings) {}

  // False, and spoils the program, if there is no rule for the node or its types do not fit.
  bool Lower(const ir::Node& node);

  // Lowers all of a graph whose results are float32. Its nodes that give sizes are passed over.
  bool LowerAll(const ir::Graph& graph);

  tiles::Builder& builder() { return builder_; }
  const RowSources& row_sources() const { return surroundings_.row_sources; }

  // Both give nothing for a tensor that is empty or very large, or has another dtype.
  std::optional<tiles::View> ViewOf(const ir::Value& value);
  std::optional<tiles::Dims> SizesOf(const ir::Value& value) const;

 private:
  const Surroundings& surroundings_;
  tiles::Builder builder_;
  absl::flat_hash_map<const ir::Value*, tiles::View> views_;
};

}  // namespace regraft::regions

#endif  // REGRAFT_GRAPH_REGIONS_LOWERING_H_
