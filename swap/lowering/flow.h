#ifndef REGRAFT_SWAP_LOWERING_FLOW_H_
#define REGRAFT_SWAP_LOWERING_FLOW_H_

#include <cstdint>

namespace regraft::swap {

// How a value in a run on a padded batch relates to the same value in a run on the real one.
struct Flow {
  enum class Kind {
    kUnchanged,  // It is the same. So are weights, and so are ids, since the added bags are empty.
    kSamples,    // `axis` is laid out as [outer, batch, inner]. Real samples' entries are the same.
    kOffsets,    // `axis` has the offsets of [outer, batch] bags, of which the added are empty.
    kBags,       // A jagged container, or a structure of them, with empty bags added to each key.
    kSize,       // A number that depends on the batch size.
    kLost,       // Nothing is known.
  };

  // What the added samples' entries are.
  enum class Padding { kAnything, kZeros, kLastRepeated };

  static Flow Samples(int64_t axis = 0) { return {.kind = Kind::kSamples, .axis = axis}; }
  static Flow Lengths(int64_t keys) {
    return {.kind = Kind::kSamples, .outer = keys, .padding = Padding::kZeros};
  }
  static Flow Offsets(int64_t keys) { return {.kind = Kind::kOffsets, .outer = keys}; }

  bool unchanged() const { return kind == Kind::kUnchanged; }
  bool has_axis() const { return kind == Kind::kSamples || kind == Kind::kOffsets; }
  bool SameLayout(const Flow& other) const {
    return kind == other.kind && axis == other.axis && outer == other.outer && inner == other.inner;
  }
  bool operator==(const Flow&) const = default;

  Kind kind = Kind::kUnchanged;
  int64_t axis = 0;
  int64_t outer = 1;
  int64_t inner = 1;
  Padding padding = Padding::kAnything;
  // For an unchanged tensor, a bit for each axis along which all slices are equal. Only such an
  // axis may be lined up with the batch, as that of `zeros(batch, 8)` is in a static export.
  uint64_t uniform_axes = 0;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_FLOW_H_
