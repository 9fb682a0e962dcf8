// A *region* is a part of a graph that runs as one tile program.

#ifndef REGRAFT_GRAPH_REGIONS_REGIONS_H_
#define REGRAFT_GRAPH_REGIONS_REGIONS_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/planning/budget.h"
#include "regraft/graph/regions/lowering.h"
#include "regraft/graph/regions/samples.h"
#include "regraft/graph/runtime/dense_options.h"

namespace regraft::regions {

// A call of this holds the region's nodes as a subgraph, whose types are those of one sample. Run
// as it is, the subgraph still computes any batch. Read its other arguments with a RegionCall.
inline constexpr std::string_view kRegionOperator = "regraft.region";

struct Options {
  ir::EffectsOracle effects;
  RowSources row_sources;
  std::vector<std::string> disabled_passes;  // Of those in tiles/optimize.h.
  bool packs_weights = true;                 // Or else products with constants stay outside.
  DenseOptions dense;
};

// Makes as few regions as it can of all nodes that can be lowered and keep samples apart. Says
// whether it made any.
bool OutlineRegions(ir::Graph& graph, const Options& options, Budget& packed_floats);

// A call of kRegionOperator, which must outlive this.
class RegionCall {
 public:
  // A tensor that the program reads or writes.
  struct Port {
    size_t index;  // Among the call's operands or its results.
    kernels::Element element;
    tiles::Dims sizes;  // For one sample.
    Layout layout;
  };

  struct Lowered {
    tiles::Program program;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
  };

  // The view of the constant that is operand `index`, or nothing if it does not have `sizes`.
  using Constants =
      std::function<std::optional<tiles::View>(size_t index, tiles::Dims sizes, tiles::Builder&)>;

  explicit RegionCall(const ir::Node& node) : node_(node) {}

  // The program, after tiles::OptimizeLayers. Nothing if the constants do not fit the subgraph.
  std::optional<Lowered> Lower(const Constants& constants, const RowSources& sources) const;

  std::vector<std::string> disabled_passes() const { return Strings("disabled"); }

 private:
  std::vector<std::string> Strings(std::string_view list) const;
  Layout LayoutOf(std::string_view list, size_t index) const;

  const ir::Node& node_;
};

}  // namespace regraft::regions

#endif  // REGRAFT_GRAPH_REGIONS_REGIONS_H_
