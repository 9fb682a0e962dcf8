#ifndef REGRAFT_SERIALIZATION_METADATA_MODULE_METADATA_H_
#define REGRAFT_SERIALIZATION_METADATA_MODULE_METADATA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// What must be known about each sparse module, besides its weights, to rebuild it. The fields
// follow TorchRec's, and do not depend on how they are encoded.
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
  std::string data_type;  // TorchRec's DataType: "FP32", "FP16", "INT8" and so on.
  std::vector<std::string> feature_names;
  std::string pooling;  // "SUM", "MEAN" or "NONE".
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
  std::optional<std::string> emb_dtype;  // A DataType.
  bool operator==(const KTRegroupAsDict&) const = default;
};

using Module =
    std::variant<EmbeddingBagCollection, PositionWeightedModule, PositionWeightedModuleCollection,
                 FeatureProcessedEmbeddingBagCollection, KTRegroupAsDict>;

}  // namespace regraft::metadata

#endif  // REGRAFT_SERIALIZATION_METADATA_MODULE_METADATA_H_
