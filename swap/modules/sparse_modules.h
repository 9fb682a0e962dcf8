#ifndef REGRAFT_SWAP_MODULES_SPARSE_MODULES_H_
#define REGRAFT_SWAP_MODULES_SPARSE_MODULES_H_

#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/serializer.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/modules/feature_processed_embedding_bag_collection.h"
#include "regraft/sparse/modules/jagged_dict_converters.h"
#include "regraft/sparse/modules/kt_regroup_as_dict.h"
#include "regraft/sparse/modules/position_weighted_module.h"

namespace regraft {

// Each sparse module as a node of a module tree, with TorchRec's class name and TorchRec's names
// for its parameters, children and weights. A dict of tensors or of jagged tensors is a
// Value::Dict.
ModulePtr AsModule(EmbeddingBagCollection module);
ModulePtr AsModule(PositionWeightedModule module);
ModulePtr AsModule(PositionWeightedModuleCollection module);
ModulePtr AsModule(FeatureProcessedEmbeddingBagCollection module);
ModulePtr AsModule(KTRegroupAsDict module);
ModulePtr AsModule(ComputeKJTToJTDict module);
ModulePtr AsModule(ComputeJTDictToKJT module);

// Serializers for all of them, to which you may add your own. Rebuilt lookups get `options`.
SerializerRegistry SparseSerializers(const LookupOptions& options = {});

}  // namespace regraft

#endif  // REGRAFT_SWAP_MODULES_SPARSE_MODULES_H_
