#ifndef REGRAFT_SWAP_LOWERING_MODULE_ROLES_H_
#define REGRAFT_SWAP_LOWERING_MODULE_ROLES_H_

#include <string_view>
#include <utility>

#include "regraft/graph/ir/graph.h"

// The modules whose treatment of bags is known.
namespace regraft::swap {

enum class ModuleRole {
  kUnknown,
  kPools,           // Bags in, one row per sample out.
  kEmbeds,          // Bags of ids in, the same bags of embeddings out.
  kRearranges,      // Bags in, the same bags out, with other weights or in another container.
  kRemaps,          // Bags in, the same bags out, with other ids or with those ids' embeddings.
  kRemapsAndPools,  // Bags in; one row per sample out, and maybe the bags with other ids.
  kRegroups,        // One row per sample in and out.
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
      {"ManagedCollisionCollection", ModuleRole::kRemaps},
      {"ManagedCollisionEmbeddingCollection", ModuleRole::kRemaps},
      {"ManagedCollisionEmbeddingBagCollection", ModuleRole::kRemapsAndPools},
      {"KTRegroupAsDict", ModuleRole::kRegroups},
  };
  for (const auto& [type, role] : kRoles) {
    if (type == CalledType(node)) return role;
  }
  return ModuleRole::kUnknown;
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_MODULE_ROLES_H_
