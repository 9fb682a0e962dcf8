#ifndef REGRAFT_GRAPH_REGIONS_SAMPLES_H_
#define REGRAFT_GRAPH_REGIONS_SAMPLES_H_

#include <cstdint>
#include <optional>

#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/regions/batches.h"
#include "regraft/graph/regions/lowering.h"

namespace regraft::regions {

// Where a tensor has its samples: `axis` is laid out as [outer, batch, the rest].
struct Layout {
  static constexpr int64_t kShared = -1;

  int64_t axis = kShared;
  int64_t outer = 1;
};

// A graph, cut into samples along one size. The graph may not change while this is in use.
class Samples {
 public:
  Samples(const ir::Graph& graph, const Batch& batch, const ir::EffectsOracle& effects,
          const RowSources& sources);

  bool is_batched() const { return analysis_.has_value(); }

  // Whether the node's results are those that it would give for each sample alone, joined.
  bool KeepsApart(const ir::Node& node) const;

  // These give nothing for a value that cannot be cut, or whose parts have no fixed size.
  std::optional<Layout> LayoutOf(const ir::Value& value) const;
  std::optional<tiles::Dims> SizesOf(const ir::Value& value) const;

  // The axis that is the batch and no more, or Layout::kShared. Nothing for any other value.
  std::optional<int64_t> BatchAxisOf(const ir::Value& value) const;
  // Whether it is an integer that is the batch size times something that does not depend on that.
  bool IsMultipleOfBatch(const ir::Value& value) const;

 private:
  batch::FlowState one_sample_;
  std::optional<batch::Analysis> analysis_;
};

}  // namespace regraft::regions

#endif  // REGRAFT_GRAPH_REGIONS_SAMPLES_H_
