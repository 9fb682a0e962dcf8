#ifndef REGRAFT_SWAP_LOWERING_KNOWN_CALLS_H_
#define REGRAFT_SWAP_LOWERING_KNOWN_CALLS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "regraft/graph/ir/graph.h"

// The calls whose treatment of bags is known.
namespace regraft::swap {

enum class ModuleRole {
  kUnknown,
  kPools,       // Bags in, one row per sample out.
  kEmbeds,      // Bags of ids in, the same bags of embeddings out.
  kRearranges,  // Bags in, the same bags out, with other weights or in another container.
  kRegroups,    // One row per sample in and out.
};

// The type of the module that `node` calls. Empty if it calls none.
inline std::string_view CalledType(const ir::Node& node) {
  if (node.kind() != ir::NodeKind::kCallModule || node.module_stack().empty()) return {};
  return node.module_stack().back().type;
}

inline ModuleRole RoleOf(const ir::Node& node) {
  static constexpr std::pair<std::string_view, ModuleRole> kRoles[] = {
      {"EmbeddingBagCollection", ModuleRole::kPools},
      {"FeatureProcessedEmbeddingBagCollection", ModuleRole::kPools},
      {"EmbeddingCollection", ModuleRole::kEmbeds},
      {"PositionWeightedModule", ModuleRole::kRearranges},
      {"PositionWeightedModuleCollection", ModuleRole::kRearranges},
      {"ComputeKJTToJTDict", ModuleRole::kRearranges},
      {"ComputeJTDictToKJT", ModuleRole::kRearranges},
      {"KTRegroupAsDict", ModuleRole::kRegroups},
  };
  for (const auto& [type, role] : kRoles) {
    if (type == CalledType(node)) return role;
  }
  return ModuleRole::kUnknown;
}

inline bool IsTracedBag(const ir::Node& node) {
  return node.Calls("aten.embedding_bag.padding_idx") || node.Calls("aten.embedding_bag.default") ||
         node.Calls("aten._embedding_bag.default") ||
         node.Calls("aten._embedding_bag_forward_only.default");
}

inline constexpr int64_t kNoPadding = -1;

// The id that a traced bag leaves out, or kNoPadding. Nothing if it is counted from the end of the
// table.
inline std::optional<int64_t> PaddingOf(const ir::Node& bag) {
  const ir::Argument& given = bag.argument("padding_idx");
  if (given.is_none() || (given == ir::Argument(-1) && !bag.target().ends_with("padding_idx"))) {
    return kNoPadding;
  }
  const auto* id = given.As<int64_t>();
  return id && *id >= 0 ? std::optional(*id) : std::nullopt;
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_KNOWN_CALLS_H_
