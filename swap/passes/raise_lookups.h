#ifndef REGRAFT_SWAP_PASSES_RAISE_LOOKUPS_H_
#define REGRAFT_SWAP_PASSES_RAISE_LOOKUPS_H_

#include "absl/status/statusor.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/sparse/embedding/table_config.h"

// A plain trace has no metadata, so its lookups are found by pattern. Each becomes a collection,
// which is added to the tree as a child `_lookup`: of the module that it was traced in, if it
// pools.
namespace regraft::swap {

// Raises the `embedding_bag` calls that sum or average a weight's rows. Those that one module makes
// on the keys of one KeyedJaggedTensor become one lookup, and the slicing that fed them dies.
absl::StatusOr<bool> RaiseEmbeddingBags(Program& program, const ir::EffectsOracle& oracle,
                                        const LookupOptions& options);

// Raises the `embedding` calls on a weight's rows. Those that do not depend on one another become
// one EmbeddingCollection below the root, which takes their ids as they are. It also runs when a
// `.regraft` file is loaded, so it leaves nothing for later passes to tidy.
absl::StatusOr<bool> RaiseEmbeddings(Program& program, const ir::EffectsOracle& oracle,
                                     const LookupOptions& options);
inline constexpr char kRaiseEmbeddings[] = "raise-embeddings";

// Raises FBGEMM's pooled table-batched operator, which a quantized export holds, together with the
// bounds check in front of it.
absl::StatusOr<bool> RaiseQuantizedLookups(Program& program, const ir::EffectsOracle& oracle,
                                           const LookupOptions& options);

// FBGEMM's operator is passed a hint for a GPU cache, popped from a pickled queue. Passes None.
bool DropCacheHints(ir::Graph& graph);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_RAISE_LOOKUPS_H_
