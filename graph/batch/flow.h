#ifndef REGRAFT_GRAPH_BATCH_FLOW_H_
#define REGRAFT_GRAPH_BATCH_FLOW_H_

#include <cstdint>

#include "regraft/graph/batch/extent.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::batch {

// Which bags some ids, lengths or offsets are of: a run of the keys of one jagged input. Ids may be
// cut only by the lengths or offsets of the same bags, or they would go to other samples.
struct Bags {
  bool known() const { return source != nullptr; }
  Bags Keys(int64_t first, int64_t count) const { return {source, first_key + first, count}; }
  bool operator==(const Bags&) const = default;

  const ir::Value* source = nullptr;
  int64_t first_key = 0;
  int64_t keys = 1;
};

// How a value holds the samples of a batch. A sample is empty if it is zeros and has no ids.
struct Flow {
  enum class Kind {
    kFixed,    // It has no part for each sample. Weights are so.
    kSamples,  // `axis` is laid out as [outer, batch, inner].
    kEnds,     // `axis` has the running totals of the lengths of [outer, batch] bags.
    kOffsets,  // The same, after a first offset.
    kIds,      // `axis` has an entry for each id of `bags`.
    kCounts,   // How many ids there are, in all or for each key, or arithmetic on that.
    kBags,     // A jagged container, or a structure of them.
    kSize,     // It follows from the batch size alone.
    kLost,     // Nothing is known.
  };

  static Flow Lost() { return {.kind = Kind::kLost}; }
  static Flow Samples(int64_t axis = 0) { return {.kind = Kind::kSamples, .axis = axis}; }
  static Flow Ids(Bags bags) { return {.kind = Kind::kIds, .bags = bags}; }
  static Flow Lengths(Bags bags) {
    return {.kind = Kind::kSamples, .outer = bags.keys, .zero_if_empty = true, .bags = bags};
  }
  static Flow Offsets(Bags bags) {
    return {.kind = Kind::kOffsets, .outer = bags.keys, .bags = bags};
  }

  bool has_batch_axis() const {
    return kind == Kind::kSamples || kind == Kind::kEnds || kind == Kind::kOffsets;
  }
  bool is_lengths() const { return kind == Kind::kSamples && zero_if_empty && inner == 1; }
  bool ignores_empty_samples() const {
    return kind == Kind::kFixed || kind == Kind::kIds || kind == Kind::kCounts;
  }
  // Whether it can be cut into the values that each sample would give alone.
  bool splits_by_sample() const {
    return apart && kind != Kind::kCounts && kind != Kind::kSize && kind != Kind::kLost;
  }
  // Running totals are laid out as samples are.
  Flow AsNumbers() const {
    Flow numbers = *this;
    if (kind == Kind::kEnds) numbers.kind = Kind::kSamples;
    return numbers;
  }
  bool SameLayout(const Flow& other) const {
    return kind == other.kind && axis == other.axis && outer == other.outer && inner == other.inner;
  }

  Kind kind = Kind::kFixed;
  int64_t axis = 0;
  Extent outer = 1;
  Extent inner = 1;
  bool zero_if_empty = false;  // An empty sample's entries are 0, as lengths are.
  // For a fixed tensor, a bit for each axis along which all slices are equal. Only such an axis may
  // be lined up with the batch, as that of `zeros(batch, 8)` is in a static export.
  uint64_t uniform_axes = 0;
  Bags bags;
  // Whether there is no break on the way to it. Then each sample's part depends on that sample
  // alone: not on the others, on how many they are, or on its place among them.
  bool apart = true;
};

}  // namespace regraft::batch

#endif  // REGRAFT_GRAPH_BATCH_FLOW_H_
