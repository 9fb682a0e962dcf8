#ifndef REGRAFT_SWAP_SIGNATURE_BATCH_CHOICE_H_
#define REGRAFT_SWAP_SIGNATURE_BATCH_CHOICE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "regraft/graph/ir/size_expr.h"

namespace regraft::swap {

// One axis of an input or a result, with what its place says about it.
struct PlacedSize {
  enum class Place {
    kBags,     // The samples of a jagged container.
    kOffsets,  // Bare offsets, with one entry more than there are samples.
    kFirst,    // A tensor's first axis.
    kSecond,   // Where a sequence-first layout has its batch.
    kOther,    // Any other axis of a tensor.
    kNever,    // The ids of a jagged container, or a number's value.
  };

  bool leads() const { return place <= Place::kFirst; }

  ir::SizeExpr size;  // In terms of free symbols.
  Place place;
  size_t port;  // The same for the axes of one input or result, which are adjacent.
};

// The size that is the batch: a constant, or a free symbol and an offset. An export does not say,
// so this takes the inputs' size that the most results have, then one that leads an input, then a
// dynamic one. A fixed 1 is the last resort, since it is one user's as a rule.
std::optional<ir::SizeExpr> ChooseBatch(absl::Span<const PlacedSize> inputs,
                                        absl::Span<const PlacedSize> outputs, bool must_lead);

// Puts `symbol` in place of a fixed `batch`, on at most one axis of each input and result. If
// smaller batches are `padded`, a result's axis that might be cut with them becomes unknown.
void MarkFixedBatch(int64_t batch, const ir::SizeExpr& symbol, bool padded,
                    absl::Span<PlacedSize> inputs, absl::Span<PlacedSize> outputs);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_BATCH_CHOICE_H_
