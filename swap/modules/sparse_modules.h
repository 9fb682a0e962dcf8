#ifndef REGRAFT_SWAP_MODULES_SPARSE_MODULES_H_
#define REGRAFT_SWAP_MODULES_SPARSE_MODULES_H_

#include <cstdint>

#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/modules/feature_processed_embedding_bag_collection.h"
#include "regraft/sparse/modules/jagged_dict_converters.h"
#include "regraft/sparse/modules/kt_regroup_as_dict.h"
#include "regraft/sparse/modules/managed_collision.h"
#include "regraft/sparse/modules/managed_collision_lookup.h"
#include "regraft/sparse/modules/position_weighted_module.h"

namespace regraft {

// Each sparse module as a node of a module tree, with TorchRec's class name and TorchRec's names
// for its parameters, children and weights. A dict of tensors or of jagged tensors is a
// Value::Dict, and a tuple is a Value::List.
ModulePtr AsModule(EmbeddingBagCollection module);
ModulePtr AsModule(EmbeddingCollection module);
ModulePtr AsModule(PositionWeightedModule module);
ModulePtr AsModule(PositionWeightedModuleCollection module);
ModulePtr AsModule(FeatureProcessedEmbeddingBagCollection module);
ModulePtr AsModule(KTRegroupAsDict module);
ModulePtr AsModule(ManagedCollisionModule module);  // From a dict to a dict, as in TorchRec.
ModulePtr AsModule(ManagedCollisionCollection module);
// These two give (embeddings, remapped features or None).
ModulePtr AsModule(ManagedCollisionEmbeddingBagCollection module);
ModulePtr AsModule(ManagedCollisionEmbeddingCollection module);
ModulePtr AsModule(ComputeKJTToJTDict module);
ModulePtr AsModule(ComputeJTDictToKJT module);

enum class MetadataEncoding : uint8_t {
  kCapnp,         // Versioned, and covers every module.
  kTorchRecJson,  // Only for what TorchRec can serialize itself. Anything else is an error.
};

// Serializers for all of them, to which you may add your own. They write `encoding` and read both.
// Rebuilt lookups get `options`.
SerializerRegistry SparseSerializers(const LookupOptions& options = {},
                                     MetadataEncoding encoding = MetadataEncoding::kCapnp);

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_SPARSE_MODULES_H_
