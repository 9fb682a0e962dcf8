#ifndef REGRAFT_SERIALIZATION_SPARSE_SPECS_H_
#define REGRAFT_SERIALIZATION_SPARSE_SPECS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "regraft/graph/ir/tree_spec.h"

// How TorchRec's containers appear in a TreeSpec.
namespace regraft {

// The spec's keys are the features. Its children are the six fields below, each a leaf or none.
inline constexpr std::string_view kKeyedJaggedTensorSpec = "KeyedJaggedTensor";
// The first four of those fields.
inline constexpr std::string_view kJaggedTensorSpec = "JaggedTensor";
// The spec's keys and sizes are the features and their widths. The one child is the values.
inline constexpr std::string_view kKeyedTensorSpec = "KeyedTensor";

// As the only one of a keyed jagged spec's sizes: there may be values past the last offset, as in
// the call of `embedding_bag` that the spec was made for.
inline constexpr int64_t kMayHaveSurplus = 1;

enum class JaggedField { kValues, kWeights, kLengths, kOffsets, kStrides, kInverseIndices };

// Where the field is among the spec's leaves. Nothing if the spec lacks it.
inline std::optional<size_t> LeafOf(const ir::TreeSpec& spec, JaggedField field) {
  const auto position = static_cast<size_t>(field);
  if (position >= spec.children.size() || !spec.children[position].is_leaf()) return std::nullopt;
  size_t leaf = 0;
  for (size_t i = 0; i < position; ++i) leaf += spec.children[i].CountLeaves();
  return leaf;
}

// Calls `visit(part, first_leaf)` on each part of `spec` that is a KeyedJaggedTensor.
template <typename Visit>
void ForEachKeyedJagged(const ir::TreeSpec& spec, Visit&& visit, size_t first_leaf = 0) {
  if (spec.type == kKeyedJaggedTensorSpec) return visit(spec, first_leaf);
  for (const ir::TreeSpec& child : spec.children) {
    ForEachKeyedJagged(child, visit, first_leaf);
    first_leaf += child.CountLeaves();
  }
}

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_SPARSE_SPECS_H_
