#ifndef REGRAFT_GRAPH_REGIONS_BATCHES_H_
#define REGRAFT_GRAPH_REGIONS_BATCHES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "regraft/graph/ir/graph.h"

namespace regraft::regions {

// A size that may count a graph's samples. It may also count, say, all ids of a feature.
struct Batch {
  // The symbols that it gives, each as a multiple of itself: TorchRec's lengths have one entry for
  // each sample and key. If there are none, it is `fixed`.
  std::map<std::string, int64_t> multiples;
  int64_t fixed = 0;
};

// From the likeliest. A wrong guess costs only speed, since the batch analysis proves what is cut
// along it, and a region checks its tensors. The last is fixed at 1, which takes whole tensors of
// fixed sizes for one sample.
std::vector<Batch> FindBatches(const ir::Graph& graph);

// The one of those that is not fixed, and is the first axis of the most inputs and results.
std::optional<Batch> FindLeadingBatch(const ir::Graph& graph);

}  // namespace regraft::regions

#endif  // REGRAFT_GRAPH_REGIONS_BATCHES_H_
