#ifndef REGRAFT_SWAP_LOWERING_AXIS_MAPS_H_
#define REGRAFT_SWAP_LOWERING_AXIS_MAPS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

inline constexpr int64_t kMixed = -1;
inline constexpr int64_t kMaxRank = 63;

// Where each axis of one operand goes in the results. Slice `i` of a result's axis is computed from
// slice `i` of the axes that go there, in the same way for every `i`. Any other axis is kMixed.
struct AxisMap {
  const ir::Value* operand;
  std::vector<int64_t> axes;
};

struct AxisMaps {
  std::vector<AxisMap> operands;  // All of one that is not listed may reach all of a result.
  bool only_moves = false;        // Entries are copied or cast, so zeros stay zeros.
};

// Nothing for an operator that has no rule, or for arguments that its rule does not cover. Rules
// look at ranks and constant arguments, never at a size that might equal the batch by chance.
std::optional<AxisMaps> AxisMapsOf(const ir::Node& node);

// "add" for "aten.add_.Tensor". Other namespaces stay: "fbgemm.offsets_range".
std::string_view BaseName(const ir::Node& node);

// The argument `name` as an axis of a tensor of `rank`, or `fallback` if it is left out.
std::optional<int64_t> AxisArgument(const ir::Node& node, std::string_view name, int64_t rank,
                                    int64_t fallback = 0);

inline int64_t Rank(const ir::Value& value) { return std::ssize(value.type().sizes); }

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_AXIS_MAPS_H_
