#ifndef REGRAFT_SERIALIZATION_METADATA_MODULE_METADATA_H_
#define REGRAFT_SERIALIZATION_METADATA_MODULE_METADATA_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "regraft/sparse/kernels/lookup_modes.h"
#include "regraft/sparse/kernels/row_format.h"

// What must be known about each sparse module, besides its weights, to rebuild it. These do not
// depend on an encoding. serialization/schema/modules.capnp explains their fields.
namespace regraft::metadata {

struct PythonClass {
  std::string_view package;
  std::string_view name;
  std::string Qualified() const { return std::string(package) + "." + std::string(name); }
};

struct Table {
  std::string name;
  int64_t num_embeddings = 0;
  int64_t embedding_dim = 0;
  std::vector<std::string> feature_names;
  Pooling pooling = Pooling::kSum;
  RowFormat format = RowFormat::kFp32;
  RowLayout layout = RowLayout::kFused;
  std::string store_key;
  bool pruned_ids = false;
  bool operator==(const Table&) const = default;
};

struct EmbeddingBagCollection {
  static constexpr PythonClass kType{"torchrec.modules.embedding_modules",
                                     "EmbeddingBagCollection"};
  std::vector<Table> tables;
  bool is_weighted = false;
  std::string device;  // May be empty.
  bool operator==(const EmbeddingBagCollection&) const = default;
};

struct EmbeddingCollection {
  static constexpr PythonClass kType{"torchrec.modules.embedding_modules", "EmbeddingCollection"};
  std::vector<Table> tables;
  std::string device;  // May be empty.
  bool operator==(const EmbeddingCollection&) const = default;
};

struct PositionWeightedModule {
  static constexpr PythonClass kType{"torchrec.modules.feature_processor_",
                                     "PositionWeightedModule"};
  int64_t max_feature_length = 0;
  bool operator==(const PositionWeightedModule&) const = default;
};

struct PositionWeightedModuleCollection {
  static constexpr PythonClass kType{"torchrec.modules.feature_processor_",
                                     "PositionWeightedModuleCollection"};
  std::vector<std::pair<std::string, int64_t>> max_feature_lengths;
  bool operator==(const PositionWeightedModuleCollection&) const = default;
};

struct FeatureProcessedEmbeddingBagCollection {
  static constexpr PythonClass kType{"torchrec.modules.fp_embedding_modules",
                                     "FeatureProcessedEmbeddingBagCollection"};
  bool is_fp_collection = false;
  std::vector<std::string> features;  // Of the processors, unless they are a collection.
  bool operator==(const FeatureProcessedEmbeddingBagCollection&) const = default;
};

struct KTRegroupAsDict {
  static constexpr PythonClass kType{"torchrec.modules.regroup", "KTRegroupAsDict"};
  std::vector<std::vector<std::string>> groups;
  std::vector<std::string> keys;
  std::optional<std::string> emb_dtype;  // "FP16", "INT64" and so on.
  bool operator==(const KTRegroupAsDict&) const = default;
};

struct ManagedCollisionModule {
  static constexpr PythonClass kType{"torchrec.modules.mc_modules", "MCHManagedCollisionModule"};
  int64_t zch_size = 0;
  std::optional<int64_t> input_modulus;
  bool operator==(const ManagedCollisionModule&) const = default;
};

struct ManagedCollisionCollection {
  static constexpr PythonClass kType{"torchrec.modules.mc_modules", "ManagedCollisionCollection"};
  std::vector<std::pair<std::string, std::vector<std::string>>> features_by_table;
  bool operator==(const ManagedCollisionCollection&) const = default;
};

struct ManagedCollisionEmbeddingBagCollection {
  static constexpr PythonClass kType{"torchrec.modules.mc_embedding_modules",
                                     "ManagedCollisionEmbeddingBagCollection"};
  bool return_remapped_features = false;
  bool operator==(const ManagedCollisionEmbeddingBagCollection&) const = default;
};

struct ManagedCollisionEmbeddingCollection {
  static constexpr PythonClass kType{"torchrec.modules.mc_embedding_modules",
                                     "ManagedCollisionEmbeddingCollection"};
  bool return_remapped_features = false;
  bool operator==(const ManagedCollisionEmbeddingCollection&) const = default;
};

struct ComputeKJTToJTDict {
  static constexpr PythonClass kType{"torchrec.sparse.jagged_tensor", "ComputeKJTToJTDict"};
  bool operator==(const ComputeKJTToJTDict&) const = default;
};

struct ComputeJTDictToKJT {
  static constexpr PythonClass kType{"torchrec.sparse.jagged_tensor", "ComputeJTDictToKJT"};
  bool operator==(const ComputeJTDictToKJT&) const = default;
};

using Module =
    std::variant<EmbeddingBagCollection, EmbeddingCollection, PositionWeightedModule,
                 PositionWeightedModuleCollection, FeatureProcessedEmbeddingBagCollection,
                 KTRegroupAsDict, ManagedCollisionModule, ManagedCollisionCollection,
                 ManagedCollisionEmbeddingBagCollection, ManagedCollisionEmbeddingCollection,
                 ComputeKJTToJTDict, ComputeJTDictToKJT>;

PythonClass TypeOf(const Module& module);

// Null unless `module` is one of the two collections.
std::vector<Table>* TablesOf(Module& module);

// The name of a table's weight in an EmbeddingBagCollection if `pooled`, or an EmbeddingCollection.
std::string WeightName(std::string_view table, bool pooled);

// Every class name that is a sparse module's, bare and qualified, torchrec.quant's included. Each
// comes with the default description of its kind.
const std::map<std::string, Module, std::less<>>& KindsByTypeName();

}  // namespace regraft::metadata

#endif  // REGRAFT_SERIALIZATION_METADATA_MODULE_METADATA_H_
