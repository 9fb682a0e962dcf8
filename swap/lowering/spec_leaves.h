#ifndef REGRAFT_SWAP_LOWERING_SPEC_LEAVES_H_
#define REGRAFT_SWAP_LOWERING_SPEC_LEAVES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "regraft/graph/ir/tree_spec.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {

// What a spec says about one of its leaves.
struct SpecLeaf {
  bool is_per_id() const { return field == JaggedField::kValues || field == JaggedField::kWeights; }

  // The rest is set only if the leaf is part of a jagged container.
  std::optional<JaggedField> field;
  int64_t keys = 1;  // How many runs of bags that container has.
  const ir::TreeSpec* container = nullptr;
  std::string_view name;  // The container's key, if it is in a dict.
  size_t first_leaf = 0;  // The container's.
};

inline void AppendSpecLeaves(const ir::TreeSpec& spec, std::string_view name,
                             std::vector<SpecLeaf>& leaves) {
  const size_t first = leaves.size();
  if (spec.is_leaf()) leaves.emplace_back();
  const bool keyed = spec.type == kKeyedJaggedTensorSpec;
  for (size_t i = 0; i < spec.children.size(); ++i) {
    if ((keyed || spec.type == kJaggedTensorSpec) && spec.children[i].is_leaf()) {
      const size_t field = std::min(i, static_cast<size_t>(JaggedField::kInverseIndices));
      leaves.push_back(
          {static_cast<JaggedField>(field), keyed ? std::ssize(spec.keys) : 1, &spec, name, first});
    } else {
      const bool is_named = spec.type == ir::TreeSpec::kDict && i < spec.keys.size();
      AppendSpecLeaves(spec.children[i], is_named ? std::string_view(spec.keys[i]) : "", leaves);
    }
  }
}

// One entry for each leaf, in order. They refer to `spec`.
inline std::vector<SpecLeaf> SpecLeaves(const ir::TreeSpec& spec) {
  std::vector<SpecLeaf> leaves;
  AppendSpecLeaves(spec, "", leaves);
  return leaves;
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_SPEC_LEAVES_H_
