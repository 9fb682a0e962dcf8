#ifndef REGRAFT_SWAP_BATCH_BARE_BAGS_H_
#define REGRAFT_SWAP_BATCH_BARE_BAGS_H_

#include <vector>

#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/ir/graph.h"

// The bags of `nn.EmbeddingBag`, which are plain tensors and no container. It is called with flat
// ids and where each bag starts, or with a matrix, from which it makes those itself.
namespace regraft::swap {

// Inputs of a graph that are one feature's bags between them.
struct BareBags {
  const ir::Value* bounds;
  bool has_last_offset;                  // Or else `bounds` has only each bag's start.
  std::vector<const ir::Value*> per_id;  // The ids, and any weights.
};

// An input that several lookups take as their bounds is listed for each.
std::vector<BareBags> FindBareBags(const ir::Graph& graph);

// Rules for bags that have no last offset, and for a matrix's, ahead of `others`. An input with
// starts must have a flow of kind kSize, and be the source of its ids' bags. `graph` must outlive
// the result.
batch::MoreRules BareBagRules(const ir::Graph& graph, batch::MoreRules others);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_BATCH_BARE_BAGS_H_
