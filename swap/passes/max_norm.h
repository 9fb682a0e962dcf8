#ifndef REGRAFT_SWAP_PASSES_MAX_NORM_H_
#define REGRAFT_SWAP_PASSES_MAX_NORM_H_

#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

// Makes a table with a `max_norm` scale the rows that it has looked up. As traced it scales them
// in the table, so each call would need a copy of all of it.
//
//   embedding_renorm_(table, ids, max_norm, p)        rows = embedding(table, ids)
//   result = embedding(table, ids)               ->   result = renorm(rows, p, 0, max_norm)
//
// Bags are pooled from such rows. A table that anything else reads, such as a tied output layer,
// is left alone, since that reader sees which rows were scaled.
bool ScaleLookedUpRows(ir::Graph& graph);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_MAX_NORM_H_
