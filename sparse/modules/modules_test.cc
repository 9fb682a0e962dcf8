// Expected values are those of TorchRec 1.9.2, except that it loses inverse indices on the way.

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/modules/jagged_dict_converters.h"
#include "regraft/sparse/modules/kt_regroup_as_dict.h"
#include "regraft/sparse/modules/managed_collision.h"
#include "regraft/sparse/modules/position_weighted_module.h"
#include "regraft/sparse/tensor_testing.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

constexpr int64_t kFree = std::numeric_limits<int64_t>::max();

KeyedJaggedTensor Features() {
  return Must(KeyedJaggedTensor::FromLengths({"a", "b", "c"}, Longs({1, 2, 3, 4, 5, 6, 7}),
                                             Ints({2, 0, 1, 1, 0, 3}), Counting({7}, 10)));
}

KeyedJaggedTensor SharedFeatures() {
  return Must(KeyedJaggedTensor::FromLengths({"a", "c"}, Ints({1, 2, 5, 6, 7}), Ints({2, 0, 3}), {},
                                             {{1, 2}, Longs({0, 0, 0, 1, 0, 1}).view({2, 3})}));
}

PositionWeightedModule Positions(const std::vector<float>& weights) {
  return Must(PositionWeightedModule::Create(Floats(weights)));
}

PositionWeightedModuleCollection Processors() {
  return Must(PositionWeightedModuleCollection::Create(
      {{"c", Positions({.5, 2, 4})}, {"a", Positions({3, 5})}, {"z", Positions({1})}}));
}

TEST(PositionWeightedModuleTest, ReplacesWeights) {
  const auto bags = Must(JaggedTensor::FromLengths(Counting({4}), Ints({3, 0, 1}), Counting({4})));
  EXPECT_THAT(Must(Positions({.5, 2, 4}).Forward(bags)).weights(),
              TensorEq(Floats({.5, 2, 4, .5})));
}

TEST(PositionWeightedModuleTest, TheCollectionGivesUnlistedKeysOnes) {
  const KeyedJaggedTensor result = Must(Processors().Forward(Features()));
  EXPECT_THAT(result.weights(), TensorEq(Floats({3, 5, 1, 1, .5, 2, 4})));
  EXPECT_THAT(result.values(), TensorEq(Features().values()));
}

TEST(PositionWeightedModuleTest, KeepsVariableStride) {
  const KeyedJaggedTensor result = Must(Processors().Forward(SharedFeatures()));
  EXPECT_THAT(result.weights(), TensorEq(Floats({3, 5, .5, 2, 4})));
  EXPECT_THAT(result.StridePerKey(), ElementsAre(1, 2));
  EXPECT_THAT(result.inverse_indices(), TensorEq(SharedFeatures().inverse_indices()));
}

TEST(PositionWeightedModuleTest, Refusals) {
  const auto too_short = Must(PositionWeightedModuleCollection::Create({{"c", Positions({1, 1})}}));
  EXPECT_THAT(too_short.Forward(Features()),
              IsRefusal("feature 'c': bag 1 has 3 ids, but there are position weights for only 2"));
  EXPECT_THAT(PositionWeightedModule::Create(Longs({1})), IsRefusal("but got int64[1]"));
  EXPECT_THAT(
      PositionWeightedModuleCollection::Create({{"a", Positions({1})}, {"a", Positions({2})}}),
      IsRefusal("'a' is ambiguous"));
}

KeyedTensor AB() { return Must(KeyedTensor::Create({"a", "b"}, {1, 2}, Counting({2, 3}))); }
KeyedTensor C(int64_t batch_size = 2) {
  return Must(KeyedTensor::Create({"c"}, {2}, Counting({batch_size, 2}, 10)));
}

TEST(KTRegroupAsDictTest, GoesByNameOnEveryCall) {
  const auto regroup = Must(KTRegroupAsDict::Create({{"c", "a"}, {"a", "b", "b"}}, {"x", "y"}));
  const auto expected =
      ElementsAre(Pair("x", TensorEq(Floats({10, 11, 0, 12, 13, 3}).view({2, 3}))),
                  Pair("y", TensorEq(Floats({0, 1, 2, 1, 2, 3, 4, 5, 4, 5}).view({2, 5}))));
  EXPECT_THAT(Must(regroup.Forward({AB(), C()})), expected);
  const KeyedTensor ba = Must(KeyedTensor::FromTensors({"b", "a"}, {AB()[1], AB()[0]}));
  EXPECT_THAT(Must(regroup.Forward({C(), ba})), expected);
}

TEST(KTRegroupAsDictTest, Casts) {
  const auto regroup = Must(KTRegroupAsDict::Create({KeyList{"c"}}, {"x"}, at::kHalf));
  EXPECT_THAT(Must(regroup.Forward({C()})),
              ElementsAre(Pair("x", TensorEq(C().values().to(at::kHalf)))));
}

TEST(KTRegroupAsDictTest, Refusals) {
  const KeyList group = {"a", "c"};
  const auto regroup = Must(KTRegroupAsDict::Create({group}, {"x"}));
  EXPECT_THAT(regroup.Forward({AB(), C(1)}), IsRefusal("the batches disagree"));
  EXPECT_THAT(regroup.Forward({AB()}), IsRefusal("missing feature 'c'"));
  EXPECT_THAT(regroup.Forward({}), IsRefusal("no tensors"));
  EXPECT_THAT(KTRegroupAsDict::Create({group}, {"x", "y"}), IsRefusal("2 names for 1 groups"));
  EXPECT_THAT(KTRegroupAsDict::Create({group, group}, {"x", "x"}), IsRefusal("both named 'x'"));
  EXPECT_THAT(KTRegroupAsDict::Create({group}, {"x"}, at::kQInt8), IsRefusal("cannot be cast"));
}

TEST(JaggedDictConvertersTest, UndoEachOther) {
  const JaggedTensorDict dict = Must(ComputeKJTToJTDict().Forward(Features()));
  EXPECT_THAT(dict.Find("b")->values(), TensorEq(Longs({3, 4})));
  const KeyedJaggedTensor back = Must(ComputeJTDictToKJT().Forward(dict));
  EXPECT_THAT(back.keys(), ElementsAre("a", "b", "c"));
  EXPECT_THAT(back.values(), TensorEq(Features().values()));
  EXPECT_THAT(back.lengths(), TensorEq(Features().lengths()));
}

at::Tensor RowsOf(const std::vector<int64_t>& ids, std::optional<int64_t> modulus = std::nullopt) {
  const auto module = Must(ManagedCollisionModule::Create(Longs({-5, 3, 70, kFree, kFree}),
                                                          Longs({2, 0, 3, 1, 4}), modulus));
  return Must(module.Forward(Must(JaggedTensor::FromDense({Longs(ids)})))).values();
}

ManagedCollisionModule Mapping(const std::vector<int64_t>& ids, const std::vector<int64_t>& rows) {
  return Must(ManagedCollisionModule::Create(Longs(ids), Longs(rows)));
}

ManagedCollisionCollection Remapper() {
  return Must(
      ManagedCollisionCollection::Create({{"t", {"c"}, Mapping({5, 7, kFree, kFree}, {2, 0, 1, 3})},
                                          {"a", {}, Mapping({2, kFree, kFree}, {1, 0, 2})}}));
}

TEST(ManagedCollisionTest, MissesShareTheLastRow) {
  EXPECT_THAT(RowsOf({70, -5, 4, 3, -9, 1000, kFree}), TensorEq(Longs({3, 2, 4, 0, 4, 4, 1})));
  EXPECT_THAT(RowsOf({}), TensorEq(Longs({})));
}

TEST(ManagedCollisionTest, ReducesIdsAsPythonDoes) {
  EXPECT_THAT(RowsOf({170, -30, -5, 103}, 100), TensorEq(Longs({3, 3, 4, 0})));
}

TEST(ManagedCollisionTest, TheCollectionGivesItsFeaturesInTableOrder) {
  const KeyedJaggedTensor result = Must(Remapper().Forward(Features()));
  EXPECT_THAT(result.keys(), ElementsAre("c", "a"));
  EXPECT_THAT(result.values(), TensorEq(Longs({2, 3, 0, 2, 1})));
  EXPECT_THAT(result.lengths(), TensorEq(Ints({0, 3, 2, 0})));
  EXPECT_THAT(result.weights(), TensorEq(Floats({14, 15, 16, 10, 11})));
}

TEST(ManagedCollisionTest, KeepsVariableStride) {
  const KeyedJaggedTensor result = Must(Remapper().Forward(SharedFeatures()));
  EXPECT_THAT(result.values(), TensorEq(Longs({2, 3, 0, 2, 1})));
  EXPECT_THAT(result.StridePerKey(), ElementsAre(2, 1));
  EXPECT_THAT(result.inverse_indices(), TensorEq(Longs({1, 0, 1, 0, 0, 0}).view({2, 3})));
}

TEST(ManagedCollisionTest, Refusals) {
  const auto create = &ManagedCollisionModule::Create;
  EXPECT_THAT(create(Longs({2, 1}), Longs({0, 1}), {}), IsRefusal("slot 1 holds 1 after 2"));
  EXPECT_THAT(create(Longs({1, 2}), Longs({0, 2}), {}), IsRefusal("slot 1 maps to row 2"));
  EXPECT_THAT(create(Longs({1, 2}), Longs({0}), {}), IsRefusal("int64[2] and int64[1]"));
  EXPECT_THAT(create(Longs({}), Longs({}), {}), IsRefusal("not 0"));
  EXPECT_THAT(create(Longs({1}), Longs({0}), 0), IsRefusal("modulus must be positive"));
  const ManagedCollisionModule any = Mapping({kFree}, {0});
  EXPECT_THAT(ManagedCollisionCollection::Create({{"s", {"f"}, any}, {"t", {"f"}, any}}),
              IsRefusal("'f' would be remapped twice"));
  EXPECT_THAT(ManagedCollisionCollection::Create({{"t", {"f"}, any}, {"t", {"g"}, any}}),
              IsRefusal("both named 't'"));
  EXPECT_THAT(Remapper().Forward(Must(Features().Select({"c"}))), IsRefusal("missing feature 'a'"));
  EXPECT_THAT(Remapper().Forward(Must(Features().WithValues(Counting({7})))),
              IsRefusal("but got float32[7]"));
}

}  // namespace
}  // namespace regraft
