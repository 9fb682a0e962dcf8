#ifndef REGRAFT_SWAP_PASSES_RAISE_LOOKUPS_H_
#define REGRAFT_SWAP_PASSES_RAISE_LOOKUPS_H_

#include "absl/status/statusor.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/sparse/embedding/table_config.h"

// A plain trace has no metadata, so its lookups are found by pattern. Each becomes an
// EmbeddingBagCollection, added to the tree as a child `_lookup` of the module it was traced in.
namespace regraft::swap {

// Raises the `embedding_bag` calls that sum or average a weight's rows. Those that one module makes
// on the keys of one KeyedJaggedTensor become one lookup, and the slicing that fed them dies.
absl::StatusOr<bool> RaiseEmbeddingBags(Program& program, const ir::EffectsOracle& oracle,
                                        const LookupOptions& options);

// Raises FBGEMM's pooled table-batched operator, which a quantized export holds, together with the
// bounds check in front of it.
absl::StatusOr<bool> RaiseQuantizedLookups(Program& program, const ir::EffectsOracle& oracle,
                                           const LookupOptions& options);

// FBGEMM's operator is passed a hint for a GPU cache, popped from a pickled queue. Passes None.
bool DropCacheHints(ir::Graph& graph);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_RAISE_LOOKUPS_H_
