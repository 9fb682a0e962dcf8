#ifndef REGRAFT_SWAP_BATCH_BARE_BAGS_H_
#define REGRAFT_SWAP_BATCH_BARE_BAGS_H_

#include <string>
#include <vector>

#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/ir/graph.h"

// Bags that are plain tensors and no container. `nn.EmbeddingBag` is called with flat ids and where
// each bag starts, or with a matrix, from which it makes those itself. A model may also build a
// jagged container from its arguments.
namespace regraft::swap {

// Inputs of a graph that are bags between them.
struct BareBags {
  enum class Bounds { kStarts, kOffsets, kLengths };

  const ir::Value* bounds;
  Bounds form;
  std::vector<const ir::Value*> per_id;  // The ids, and any weights.
  std::vector<std::string> keys;         // If they are several features', key by key.
};

// An input that several lookups take as their bounds is listed for each.
std::vector<BareBags> FindBareBags(const ir::Graph& graph);

// Rules for bags that have no last offset, and for a matrix's, ahead of `others`. An input with
// starts must have a flow of kind kSize, and be the source of its ids' bags. `graph` must outlive
// the result.
batch::MoreRules BareBagRules(const ir::Graph& graph, batch::MoreRules others);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_BATCH_BARE_BAGS_H_
