// JaggedTensor and KeyedTensor. Expected values are those of TorchRec 1.9.2.

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/sparse/tensor_testing.h"

namespace regraft {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

JaggedTensor Bags() {
  return Must(
      JaggedTensor::FromLengths(Floats({1, 2, 3, 4}), Ints({3, 0, 1}), Floats({.5, 1, 1.5, 2})));
}

TEST(JaggedTensorTest, DerivesLengthsAndOffsetsFromEachOther) {
  EXPECT_THAT(Bags().offsets(), TensorEq(Longs({0, 3, 3, 4})));
  const JaggedTensor bags = Must(JaggedTensor::FromOffsets(Counting({4, 2}), Ints({0, 3, 3, 4})));
  EXPECT_THAT(bags.lengths(), TensorEq(Ints({3, 0, 1})));
  EXPECT_THAT(bags.offsets(), TensorEq(Longs({0, 3, 3, 4})));
  EXPECT_EQ(bags.batch_size(), 3);
  EXPECT_FALSE(bags.has_weights());
}

TEST(JaggedTensorTest, GoesToDenseAndBack) {
  const std::vector<at::Tensor> dense = Bags().ToDense();
  EXPECT_THAT(
      dense, ElementsAre(TensorEq(Floats({1, 2, 3})), TensorEq(Floats({})), TensorEq(Floats({4}))));
  const JaggedTensor back = Must(JaggedTensor::FromDense(dense, Bags().ToDenseWeights()));
  EXPECT_THAT(back.values(), TensorEq(Bags().values()));
  EXPECT_THAT(back.offsets(), TensorEq(Bags().offsets()));
  EXPECT_THAT(back.weights(), TensorEq(Bags().weights()));
}

TEST(JaggedTensorTest, PadsAndTruncates) {
  EXPECT_THAT(Bags().ToPaddedDense(2, -1),
              IsOkAndHolds(TensorEq(Floats({1, 2, -1, -1, 4, -1}).view({3, 2}))));
  EXPECT_THAT(Bags().ToPaddedDense(),
              IsOkAndHolds(TensorEq(Floats({1, 2, 3, 0, 0, 0, 4, 0, 0}).view({3, 3}))));
  EXPECT_THAT(Bags().ToPaddedDenseWeights(2),
              IsOkAndHolds(TensorEq(Floats({.5, 1, 0, 0, 2, 0}).view({3, 2}))));
  EXPECT_THAT(Must(Bags().WithValues(Counting({2, 4}).t())).ToPaddedDense(1),
              IsOkAndHolds(TensorEq(Floats({0, 4, 0, 0, 3, 7}).view({3, 1, 2}))));
}

TEST(JaggedTensorTest, CanBeEmpty) {
  const JaggedTensor empty = JaggedTensor::Empty();
  EXPECT_THAT(empty.offsets(), TensorEq(Longs({0})));
  EXPECT_THAT(empty.ToDense(), IsEmpty());
  EXPECT_THAT(empty.ToPaddedDense(2), IsOkAndHolds(TensorEq(Longs({}).view({0, 2}))));
}

TEST(JaggedTensorTest, RefusesPartsThatDoNotFit) {
  EXPECT_THAT(JaggedTensor::FromLengths(Longs({1}), Ints({2, -1})),
              IsRefusal("bag 1 has length -1"));
  EXPECT_THAT(JaggedTensor::FromLengths(Longs({1, 2}), Ints({1})), IsRefusal("add up to 1"));
  EXPECT_THAT(JaggedTensor::FromLengths({}, Ints({})), IsRefusal("got no tensor"));
  EXPECT_THAT(JaggedTensor::FromDense({Longs({1}), Floats({1})}), IsRefusal("bag 1 is float32[1]"));
  EXPECT_THAT(JaggedTensor::FromDense({Longs({1}), Longs({})}, {Floats({}), Floats({1})}),
              IsRefusal("as long as the values'"));
  EXPECT_THAT(Bags().WithValues(Longs({1})), IsRefusal("hold 4 values, but got 1"));
  EXPECT_THAT(Bags().WithWeights(Floats({1})), IsRefusal("1 weights for 4 values"));
}

TEST(JaggedTensorTest, RefusesImpossiblePadding) {
  EXPECT_THAT(Bags().ToPaddedDense(-1), IsRefusal("length of 0 or more"));
  EXPECT_TRUE(absl::IsResourceExhausted(Bags().ToPaddedDense(kMax).status()));
  EXPECT_THAT(Must(Bags().WithValues(Ints({1, 2, 3, 4}))).ToPaddedDense(2, 1e30),
              IsRefusal("does not fit in int32"));
}

TEST(JaggedTensorDictTest, FindsEntriesByName) {
  const auto dict = Must(JaggedTensorDict::Create({"b", "a"}, {JaggedTensor::Empty(), Bags()}));
  EXPECT_EQ(dict.Find("a"), &dict[1]);
  EXPECT_EQ(dict.Find("c"), nullptr);
  EXPECT_THAT(JaggedTensorDict::Create({"a", "a"}, {Bags(), Bags()}), IsRefusal("ambiguous"));
  EXPECT_THAT(JaggedTensorDict::Create({"a", "b"}, {Bags()}), IsRefusal("1 tensors for 2 keys"));
}

KeyedTensor AB() { return Must(KeyedTensor::Create({"a", "b"}, {1, 2}, Counting({2, 3}))); }
KeyedTensor C() { return Must(KeyedTensor::Create({"c"}, {2}, Counting({2, 2}, 10))); }

TEST(KeyedTensorTest, GivesViewsOfItsKeys) {
  const KeyedTensor tensor = AB();
  const at::Tensor b = Floats({1, 2, 4, 5}).view({2, 2});
  EXPECT_THAT(tensor.offset_per_key(), ElementsAre(0, 1, 3));
  EXPECT_THAT(tensor.Get("b"), IsOkAndHolds(TensorEq(b)));
  EXPECT_TRUE(tensor[1].is_alias_of(tensor.values()));
  EXPECT_THAT(Must(tensor.ToDict()), ElementsAre(Pair("a", TensorEq(Floats({0, 3}).view({2, 1}))),
                                                 Pair("b", TensorEq(b))));
}

TEST(KeyedTensorTest, JoinsTensorsAlongAnyDimension) {
  const KeyedTensor rows =
      Must(KeyedTensor::FromTensors({"a", "b"}, {Counting({1, 2}), Counting({2, 2}, 2)}, 0));
  EXPECT_THAT(rows.values(), TensorEq(Counting({3, 2})));
  EXPECT_THAT(rows.length_per_key(), ElementsAre(1, 2));
  EXPECT_THAT(Must(KeyedTensor::Regroup({rows}, {{"b", "a"}})),
              ElementsAre(TensorEq(Floats({2, 3, 4, 5, 0, 1}).view({3, 2}))));
}

TEST(KeyedTensorTest, TakesOtherValuesUnderTheSameLayout) {
  const KeyedTensor tensor = AB();
  const KeyedTensor longer = Must(tensor.WithValues(Counting({5, 3})));
  EXPECT_EQ(&longer.length_per_key(), &tensor.length_per_key());
  EXPECT_THAT(longer.values(), TensorEq(Counting({5, 3})));
  EXPECT_THAT(tensor.WithValues(Counting({5, 4})), IsRefusal("add up to 3"));
}

TEST(KeyedTensorTest, RegroupsWhateverTheStrides) {
  const at::Tensor wide = Floats({9, 0, 1, 2, 9, 3, 4, 5}).view({2, 4});
  for (const at::Tensor& values :
       {AB().values(), wide.slice(1, 1), AB().values().t().contiguous().t()}) {
    EXPECT_THAT(Must(KeyedTensor::Regroup({Must(AB().WithValues(values)), C()},
                                          {{"c", "a"}, {"a", "b", "b"}, KeyList()})),
                ElementsAre(TensorEq(Floats({10, 11, 0, 12, 13, 3}).view({2, 3})),
                            TensorEq(Floats({0, 1, 2, 1, 2, 3, 4, 5, 4, 5}).view({2, 5})),
                            TensorEq(Counting({2, 0}))));
  }
}

TEST(KeyedTensorTest, RefusesPartsThatDoNotFit) {
  EXPECT_THAT(KeyedTensor::Create({"a"}, {1, 2}, Counting({2, 3})), IsRefusal("2 lengths for 1"));
  EXPECT_THAT(KeyedTensor::Create({"a", "b"}, {4, -1}, Counting({2, 3})), IsRefusal("key 'b'"));
  EXPECT_THAT(KeyedTensor::Create({"a", "b"}, {kMax, 1}, Counting({2, 3})), IsRefusal("key 'b'"));
  EXPECT_THAT(KeyedTensor::Create({"a"}, {3}, Counting({3})), IsRefusal("dimension 1"));
  EXPECT_THAT(KeyedTensor::FromTensors({"a", "b"}, {Counting({1, 2}), Counting({2, 2})}),
              IsRefusal("key 'b': the batches disagree"));
}

TEST(KeyedTensorTest, RefusesToRegroupKeysThatAreNotInOnePlace) {
  EXPECT_THAT(KeyedTensor::Regroup({AB(), C()}, {{"a", "x", "y"}}),
              IsRefusal("missing features 'x', 'y'; the input has ['a', 'b', 'c']"));
  EXPECT_THAT(KeyedTensor::Regroup({AB(), AB()}, {{"b"}}), IsRefusal("'b' is ambiguous"));
  const KeyedTensor twice = Must(KeyedTensor::Create({"a", "a"}, {1, 2}, Counting({2, 3})));
  EXPECT_THAT(KeyedTensor::Regroup({twice}, {{"a"}}), IsRefusal("'a' is ambiguous"));
  EXPECT_THAT(twice.ToDict(), IsRefusal("'a' is ambiguous"));
}

}  // namespace
}  // namespace regraft
