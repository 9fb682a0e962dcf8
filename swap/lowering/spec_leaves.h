#ifndef REGRAFT_SWAP_LOWERING_SPEC_LEAVES_H_
#define REGRAFT_SWAP_LOWERING_SPEC_LEAVES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "regraft/graph/ir/tree_spec.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {

// What a spec says about one of its leaves.
struct SpecLeaf {
  bool is_per_id() const { return field == JaggedField::kValues || field == JaggedField::kWeights; }

  std::optional<JaggedField> field;  // Nothing unless the leaf is part of a jagged container.
  int64_t keys = 1;                  // How many runs of bags that container has.
};

inline void AppendSpecLeaves(const ir::TreeSpec& spec, std::vector<SpecLeaf>& leaves) {
  if (spec.is_leaf()) leaves.emplace_back();
  const bool keyed = spec.type == kKeyedJaggedTensorSpec;
  for (size_t i = 0; i < spec.children.size(); ++i) {
    if ((keyed || spec.type == kJaggedTensorSpec) && spec.children[i].is_leaf()) {
      const size_t field = std::min(i, static_cast<size_t>(JaggedField::kInverseIndices));
      leaves.push_back({static_cast<JaggedField>(field), keyed ? std::ssize(spec.keys) : 1});
    } else {
      AppendSpecLeaves(spec.children[i], leaves);
    }
  }
}

// One entry for each leaf, in order.
inline std::vector<SpecLeaf> SpecLeaves(const ir::TreeSpec& spec) {
  std::vector<SpecLeaf> leaves;
  AppendSpecLeaves(spec, leaves);
  return leaves;
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_SPEC_LEAVES_H_
