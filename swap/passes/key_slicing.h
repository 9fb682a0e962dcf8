#ifndef REGRAFT_SWAP_PASSES_KEY_SLICING_H_
#define REGRAFT_SWAP_PASSES_KEY_SLICING_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

// Recognises how TorchRec traces a KeyedJaggedTensor being cut into one bag list per key,
// decomposed or not:
//
//   ids[k]     = split(values, [item(n) for n in view(lengths, [keys, batch]).sum(1)])[k]
//   weights[k] = the same of the weights
//   offsets[k] = cat([zeros, view(lengths, [keys, batch]).cumsum(-1)], -1)[k]
class KeySlicingMatcher {
 public:
  // One key of the KeyedJaggedTensor that has these fields.
  struct Key {
    ir::Value* values;
    ir::Value* weights;  // May be null.
    ir::Value* lengths;
    size_t key_count;
    size_t index;
  };

  // Nothing unless the three are one key's. `weights` may be null.
  std::optional<Key> Match(const ir::Value* ids, const ir::Value* offsets,
                           const ir::Value* weights);

  // The splits that have matched, and the `item` calls that gave their sizes.
  std::vector<const ir::Node*> MatchedNodes() const;

 private:
  // The lengths by which `split` cuts, or null. Each split is examined once.
  ir::Value* LengthsOfSplit(const ir::Node& split);

  absl::flat_hash_map<const ir::Node*, ir::Value*> splits_;
};

// The offsets whose differences `lengths` is, or null.
ir::Value* OffsetsBehind(const ir::Value* lengths);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_KEY_SLICING_H_
