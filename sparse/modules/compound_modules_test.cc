// The modules that hold a lookup. Expected values are those of TorchRec 1.9.2.

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/modules/feature_processed_embedding_bag_collection.h"
#include "regraft/sparse/modules/managed_collision_lookup.h"
#include "regraft/sparse/tensor_testing.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using Processed = FeatureProcessedEmbeddingBagCollection;

constexpr int64_t kFree = std::numeric_limits<int64_t>::max();

KeyedJaggedTensor Features() {
  return Must(KeyedJaggedTensor::FromLengths({"a", "b", "c"}, Longs({1, 2, 3, 4, 5, 6, 7}),
                                             Ints({2, 0, 1, 1, 0, 3}), Counting({7}, 10)));
}

TableConfig Table(const std::string& name, const KeyList& features, int64_t rows) {
  return {.name = name,
          .features = features.names(),
          .table = Must(EmbeddingTable::FromWeights(Counting({rows, 2})))};
}

EmbeddingBagCollection Lookup(bool weighted = true) {
  return Must(EmbeddingBagCollection::Create({Table("t", {"c", "b"}, 8)}, weighted));
}

PositionWeightedModules::value_type Positions(const std::string& feature,
                                              const std::vector<float>& weights) {
  return {feature, Must(PositionWeightedModule::Create(Floats(weights)))};
}

PositionWeightedModuleCollection OnlyC() {
  return Must(PositionWeightedModuleCollection::Create({Positions("c", {.5, 2, 4})}));
}

TEST(FeatureProcessedTest, ACollectionMayLeaveFeaturesOut) {
  const Processed module = Must(Processed::Create(Lookup(), OnlyC()));
  const KeyedTensor result = Must(module.Forward(Features()));
  EXPECT_TRUE(module.is_collection());
  EXPECT_THAT(result.keys(), ElementsAre("c", "b"));
  EXPECT_THAT(result.values(), TensorEq(Floats({0, 0, 6, 7, 85, 91.5, 8, 9}).view({2, 4})));
}

TEST(FeatureProcessedTest, TakesAModulePerFeature) {
  const Processed module =
      Must(Processed::Create(Lookup(), {Positions("c", {.5, 2, 4}), Positions("b", {3})}));
  EXPECT_FALSE(module.is_collection());
  EXPECT_THAT(Must(module.Forward(Features())).values(),
              TensorEq(Floats({0, 0, 18, 21, 85, 91.5, 24, 27}).view({2, 4})));
}

TEST(FeatureProcessedTest, SharedBagsScoreAsRepeatedOnes) {
  const Processed module = Must(Processed::Create(Lookup(), OnlyC()));
  const auto shared =
      Must(KeyedJaggedTensor::FromLengths({"b", "c"}, Longs({3, 4, 5, 6, 7}), Ints({1, 1, 3}), {},
                                          {{2, 1}, Longs({1, 0, 0, 0}).view({2, 2})}));
  EXPECT_THAT(Must(module.Forward(shared)).values(),
              TensorEq(Floats({85, 91.5, 8, 9, 85, 91.5, 6, 7}).view({2, 4})));
}

TEST(FeatureProcessedTest, Refusals) {
  EXPECT_THAT(Processed::Create(Lookup(/*weighted=*/false), OnlyC()), IsRefusal("need a weighted"));
  EXPECT_THAT(Processed::Create(Lookup(), OnlyC().modules()),
              IsRefusal("feature 'b' of table 't' has no processor"));
  EXPECT_THAT(
      Processed::Create(Lookup(), {Positions("a", {1}), Positions("b", {1}), Positions("c", {1})}),
      IsRefusal("feature 'a' has a processor, but no table"));
}

ManagedCollisionCollection Remapper() {
  const auto mapping = [](const at::Tensor& ids, const at::Tensor& rows) {
    return Must(ManagedCollisionModule::Create(ids, rows));
  };
  return Must(ManagedCollisionCollection::Create(
      {{"t", {"c"}, mapping(Longs({5, 7, kFree, kFree}), Longs({2, 0, 1, 3}))},
       {"s", {"a"}, mapping(Longs({2, kFree, kFree}), Longs({1, 0, 2}))}}));
}

std::vector<TableConfig> Tables() { return {Table("t", {"c"}, 4), Table("s", {"a"}, 3)}; }

TEST(ManagedCollisionLookupTest, Pools) {
  const auto module = Must(ManagedCollisionEmbeddingBagCollection::Create(
      Must(EmbeddingBagCollection::Create(Tables())), Remapper(),
      /*return_remapped_features=*/true));
  const auto [embeddings, remapped] = Must(module.Forward(Features()));
  EXPECT_THAT(embeddings.values(), TensorEq(Floats({0, 0, 6, 8, 10, 13, 0, 0}).view({2, 4})));
  ASSERT_TRUE(remapped.has_value());
  EXPECT_THAT(remapped->values(), TensorEq(Longs({2, 3, 0, 2, 1})));
}

TEST(ManagedCollisionLookupTest, LooksUpSequences) {
  const auto module = Must(ManagedCollisionEmbeddingCollection::Create(
      Must(EmbeddingCollection::Create(Tables())), Remapper()));
  const auto [embeddings, remapped] = Must(module.Forward(Features()));
  ASSERT_THAT(embeddings.keys(), ElementsAre("c", "a"));
  EXPECT_THAT(embeddings[0].values(), TensorEq(Floats({4, 5, 6, 7, 0, 1}).view({3, 2})));
  EXPECT_THAT(embeddings[1].values(), TensorEq(Floats({4, 5, 2, 3}).view({2, 2})));
  EXPECT_FALSE(remapped.has_value());
}

TEST(ManagedCollisionLookupTest, RefusesTablesThatDiffer) {
  const auto create = [](const std::vector<TableConfig>& tables) {
    return ManagedCollisionEmbeddingBagCollection::Create(
        Must(EmbeddingBagCollection::Create(tables)), Remapper());
  };
  EXPECT_THAT(create({Table("t", {"c"}, 4)}), IsRefusal("2 mappings for 1 tables"));
  EXPECT_THAT(
      create({Table("t", {"c"}, 4), Table("s", {"a"}, 9)}),
      IsRefusal("table 1 is 's' with 9 rows for ['a'], but its mapping is 's' with 3 rows"));
  EXPECT_THAT(create({Table("t", {"b"}, 4), Table("s", {"a"}, 3)}), IsRefusal("for ['b']"));
}

}  // namespace
}  // namespace regraft
