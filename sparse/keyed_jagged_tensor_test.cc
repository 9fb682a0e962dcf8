// Expected values are those of TorchRec 1.9.2. The laws are checked against nested vectors.

#include "regraft/sparse/keyed_jagged_tensor.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/tensor_testing.h"

namespace regraft {

// libtorch claims to print any vector, so GoogleTest needs this to print a list of these.
std::ostream& operator<<(std::ostream& out, const KeyedJaggedTensor& features) {
  return out << features.keys().ToString();
}

namespace {

using ::absl_testing::IsOkAndHolds;
using ::testing::ElementsAre;
using Kjt = KeyedJaggedTensor;

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

MATCHER_P(KjtEq, expected, "") {
  const auto same = [&](const char* name, const at::Tensor& a, const at::Tensor& b) {
    if (testing::Value(a, TensorEq(b))) return true;
    *result_listener << name << " are " << a << " and not " << b;
    return false;
  };
  return arg.keys() == expected.keys() && arg.batch_size() == expected.batch_size() &&
         arg.variable_stride() == expected.variable_stride() &&
         arg.StridePerKey() == expected.StridePerKey() &&
         same("values", arg.values(), expected.values()) &&
         same("lengths", arg.lengths(), expected.lengths()) &&
         same("offsets", arg.offsets(), expected.offsets()) &&
         same("weights", arg.weights(), expected.weights()) &&
         same("inverse indices", arg.inverse_indices(), expected.inverse_indices());
}

Kjt Fixed() {
  return Must(Kjt::FromLengths({"a", "b", "c"}, Longs({1, 2, 3, 4, 5, 6, 7}),
                               Ints({2, 0, 1, 1, 0, 3}), Floats({.5, 1, 1.5, 2, 2.5, 3, 3.5})));
}

absl::StatusOr<Kjt> WithStride(const VariableStride& stride) {
  return Kjt::FromLengths({"u", "i"}, Longs({1, 2, 3, 4, 5}), Ints({2, 1, 0, 2}), {}, stride);
}

Kjt Variable() { return Must(WithStride({{1, 3}, Ints({0, 0, 0, 0, 2, 0, 1, 2}).view({2, 4})})); }

TEST(KeyedJaggedTensorTest, DescribesItsKeys) {
  const Kjt features = Fixed();
  EXPECT_EQ(features.batch_size(), 2);
  EXPECT_THAT(features.offsets(), TensorEq(Longs({0, 2, 2, 3, 4, 4, 7})));
  EXPECT_THAT(features.LengthPerKey(), ElementsAre(2, 2, 3));
  EXPECT_THAT(features.OffsetPerKey(), ElementsAre(0, 2, 4, 7));
  const JaggedTensor c = Must(features.Get("c"));
  EXPECT_THAT(c.values(), TensorEq(Longs({5, 6, 7})));
  EXPECT_THAT(c.lengths(), TensorEq(Ints({0, 3})));
  EXPECT_THAT(c.offsets(), TensorEq(Longs({0, 0, 3})));
  EXPECT_THAT(c.weights(), TensorEq(Floats({2.5, 3, 3.5})));
}

TEST(KeyedJaggedTensorTest, NormalisesWhatItIsGiven) {
  const auto strided = [](const at::Tensor& t) {
    return t.repeat_interleave(2).slice(0, 0, {}, 2);
  };
  EXPECT_THAT(Kjt::FromOffsets(Fixed().keys(), strided(Fixed().values()),
                               strided(Ints({0, 2, 2, 3, 4, 4, 7})),
                               strided(Fixed().weights().to(at::kDouble))),
              IsOkAndHolds(KjtEq(Fixed())));
  EXPECT_TRUE(Must(Fixed().WithValues(strided(Fixed().values()))).values().is_contiguous());
}

TEST(KeyedJaggedTensorTest, ForgivesOnlyThePaddingOfNoValues) {
  const Kjt padded = Must(Kjt::FromLengths({"a"}, Longs({0, 0}), Ints({0}), Floats({0, 0})));
  EXPECT_THAT(padded.values(), TensorEq(Longs({})));
  EXPECT_THAT(padded.weights(), TensorEq(Floats({})));
  EXPECT_THAT(Kjt::FromLengths({"a"}, Longs({0, 0}), Ints({1})),
              IsRefusal("lengths add up to 1, but there are 2 values"));
  EXPECT_THAT(Kjt::FromOffsets({"a"}, Longs({0, 0, 0}), Ints({0, 0})),
              IsRefusal("offsets end at 0, but there are 3 values"));
}

TEST(KeyedJaggedTensorTest, RefusesBadLengthsAndOffsets) {
  const KeyList keys = {"a", "b"};
  const at::Tensor one = Longs({1});
  EXPECT_THAT(Kjt::FromLengths(keys, one, Ints({1, 1, -1, 0})),
              IsRefusal("key 'b', sample 0 has length -1"));
  EXPECT_THAT(Kjt::FromLengths(keys, one, Longs({kMax, kMax, 3, 0})), IsRefusal("more than 2^63"));
  EXPECT_THAT(Kjt::FromLengths(keys, one, Ints({1, 0, 0})), IsRefusal("3 bags do not divide"));
  EXPECT_THAT(Kjt::FromLengths({}, one, Ints({1})), IsRefusal("among 0 keys"));
  EXPECT_THAT(Kjt::FromLengths(keys, one, Floats({1, 0})), IsRefusal("but got float32[2]"));
  EXPECT_THAT(Kjt::FromOffsets(keys, one, Ints({})), IsRefusal("offsets are empty"));
  EXPECT_THAT(Kjt::FromOffsets(keys, one, Ints({1, 1, 1})), IsRefusal("must start at 0"));
  EXPECT_THAT(Kjt::FromOffsets(keys, one, Ints({0, 2, 1})),
              IsRefusal("key 'b', sample 0 runs from 2 to 1"));
  EXPECT_THAT(Kjt::FromOffsets({"a"}, one, Longs({0, kMax, -2, 1})), IsRefusal("sample 1 runs"));
}

TEST(KeyedJaggedTensorTest, RefusesBadValuesAndWeights) {
  EXPECT_THAT(Kjt::FromLengths({"a"}, Counting({1, 1}), Ints({1})), IsRefusal("float32[1, 1]"));
  EXPECT_THAT(Kjt::FromLengths({"a"}, Longs({1}).to(at::kMeta), Ints({1})), IsRefusal("on meta"));
  EXPECT_THAT(Fixed().WithValues(Longs({1})), IsRefusal("hold 7 values, but got 1"));
  EXPECT_THAT(Fixed().WithWeights(Floats({1})), IsRefusal("1 weights for 7 values"));
  EXPECT_THAT(Fixed().WithWeights(Fixed().values()), IsRefusal("floating-point"));
}

TEST(KeyedJaggedTensorTest, RefusesBadStrides) {
  EXPECT_THAT(WithStride({{4}}), IsRefusal("1 strides for 2 keys"));
  EXPECT_THAT(WithStride({{-1, 5}}), IsRefusal("key 'u' has the negative stride -1"));
  EXPECT_THAT(WithStride({{1, 2}}), IsRefusal("must add up to the number of bags, 4"));
  EXPECT_THAT(WithStride({{kMax, kMax}}), IsRefusal("must add up"));
  EXPECT_THAT(WithStride({{1, 3}, Longs({0, 0})}), IsRefusal("shape [2, batch]"));
  EXPECT_THAT(WithStride({{1, 3}, Longs({0, 0, 2, 3}).view({2, 2})}),
              IsRefusal("key 'i', sample 1 is 3, but the key has 3 bags"));
  EXPECT_THAT(WithStride({{1, 3}, Longs({-1, 0}).view({2, 1})}), IsRefusal("sample 0 is -1"));
  EXPECT_THAT(Kjt::FromOffsets({"u", "e", "i"}, Longs({}), Ints({0, 1, 0}), {}, {{1, 0, 1}}),
              IsRefusal("key 'i', bag 0 runs from 1 to 0"));
}

TEST(KeyedJaggedTensorTest, PermutesWithRepeatsAndOmissions) {
  EXPECT_THAT(Fixed().Permute({2, 0, 2}),
              IsOkAndHolds(KjtEq(Must(Kjt::FromLengths(
                  {"c", "a", "c"}, Longs({5, 6, 7, 1, 2, 5, 6, 7}), Ints({0, 3, 2, 0, 0, 3}),
                  Floats({2.5, 3, 3.5, .5, 1, 2.5, 3, 3.5}))))));
  EXPECT_THAT(Variable().Permute({1, 0}),
              IsOkAndHolds(KjtEq(Must(Kjt::FromLengths({"i", "u"}, Longs({3, 4, 5, 1, 2}),
                                                       Ints({1, 0, 2, 2}), {}, {{3, 1}})))));
  EXPECT_THAT(Fixed().Permute({3}), IsRefusal("index 3"));
  EXPECT_THAT(Fixed().Permute({-1}), IsRefusal("index -1"));
}

TEST(KeyedJaggedTensorTest, SplitsIntoViews) {
  const Kjt features = Fixed();
  const std::vector<Kjt> parts = Must(features.Split({1, 0, 2}));
  EXPECT_EQ(parts[1].batch_size(), 2);
  EXPECT_THAT(parts[2],
              KjtEq(Must(Kjt::FromLengths({"b", "c"}, Longs({3, 4, 5, 6, 7}), Ints({1, 1, 0, 3}),
                                          Floats({1.5, 2, 2.5, 3, 3.5})))));
  EXPECT_TRUE(parts[2].values().is_alias_of(features.values()));
  EXPECT_THAT(features.Split({1, 1}), IsRefusal("cannot split 3 keys into [1, 1]"));
  EXPECT_THAT(features.Split({4, -1}), IsRefusal("cannot split"));
}

TEST(KeyedJaggedTensorTest, SelectsByName) {
  const Kjt features = Fixed();
  EXPECT_TRUE(Must(features.Select({"a", "b", "c"})).values().is_same(features.values()));
  EXPECT_THAT(Must(Variable().Select({"i"})).inverse_indices(),
              TensorEq(Longs({2, 0, 1, 2}).view({1, 4})));
  EXPECT_THAT(features.Select({"x", "a", "y"}),
              IsRefusal("missing features 'x', 'y'; the input has ['a', 'b', 'c']"));
}

TEST(KeyedJaggedTensorTest, RefusesToGuessAmongRepeatedKeys) {
  const Kjt features = Must(Fixed().Permute({2, 0, 2}));
  EXPECT_THAT(Must(features.Select({"a"})).values(), TensorEq(Longs({1, 2})));
  EXPECT_THAT(features.Select({"c"}), IsRefusal("'c' is ambiguous"));
  EXPECT_THAT(features.Select(features.keys()), IsRefusal("'c' is ambiguous"));
  EXPECT_THAT(features.Get("c"), IsRefusal("'c' is ambiguous"));
  EXPECT_THAT(features.ToDict(), IsRefusal("'c' is ambiguous"));
}

TEST(KeyedJaggedTensorTest, ConcatenatesInverseIndicesAndWidensIds) {
  const Kjt narrow = Must(Variable().WithValues(Ints({1, 2, 3, 4, 5})));
  const Kjt both = Must(Kjt::Concat({Kjt::Empty(), narrow, Variable()}));
  EXPECT_THAT(both.values(), TensorEq(Longs({1, 2, 3, 4, 5, 1, 2, 3, 4, 5})));
  EXPECT_THAT(both.StridePerKey(), ElementsAre(1, 3, 1, 3));
  EXPECT_THAT(both.inverse_indices(), TensorEq(Variable().inverse_indices().repeat({2, 1})));
}

TEST(KeyedJaggedTensorTest, RefusesToCombineWhatDisagrees) {
  const Kjt unweighted = Must(Fixed().WithWeights({}));
  const Kjt longer = Must(Kjt::JoinBatches({Fixed(), Fixed()}));
  const Kjt only_a = Must(Fixed().Select({"a"}));
  EXPECT_THAT(Kjt::Concat({}), IsRefusal("no parts"));
  EXPECT_THAT(Kjt::Concat({Fixed(), unweighted}), IsRefusal("part 1: it has no weights"));
  EXPECT_THAT(Kjt::Concat({Fixed(), longer}), IsRefusal("part 1: its batch size is 4"));
  EXPECT_THAT(Kjt::Concat({unweighted, Variable()}), IsRefusal("variable stride or none"));
  EXPECT_THAT(Kjt::Concat({Fixed(), Must(Fixed().WithValues(Counting({7})))}),
              IsRefusal("values are float32[7], but those before it are int64"));
  EXPECT_THAT(Kjt::JoinBatches({}), IsRefusal("no requests"));
  EXPECT_THAT(Kjt::JoinBatches({Fixed(), only_a}), IsRefusal("request 1: missing features 'b'"));
  EXPECT_THAT(Kjt::JoinBatches({only_a, Fixed()}), IsRefusal("the first has only ['a']"));
  EXPECT_THAT(Kjt::JoinBatches({Must(WithStride({{1, 3}}))}), IsRefusal("give inverse indices"));
  EXPECT_THAT(Must(WithStride({{1, 3}})).Expand(), IsRefusal("give inverse indices"));
}

TEST(KeyedJaggedTensorTest, ComesFromADict) {
  const auto from = [](const JaggedTensor& a, const JaggedTensor& b) {
    return Kjt::FromDict(Must(JaggedTensorDict::Create({"u", "i"}, {a, b})));
  };
  EXPECT_THAT(from(Variable()[0], Variable()[1]), IsOkAndHolds(KjtEq(Must(WithStride({{1, 3}})))));
  EXPECT_THAT(from(Variable()[0], Fixed()[0]), IsRefusal("entry 'i': it has weights"));
  EXPECT_THAT(from(Fixed()[0], Must(Fixed()[0].WithValues(Counting({2, 3})))),
              IsRefusal("entry 'i': values must be a 1-D"));
  EXPECT_THAT(Kjt::FromDict(Must(Kjt::Empty().ToDict())), IsOkAndHolds(KjtEq(Kjt::Empty())));
}

// The slow reference: ids by key, then by bag.
using Nested = std::vector<std::vector<std::vector<int64_t>>>;

class LawsTest : public testing::TestWithParam<int> {
 protected:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Nested RandomIds(const std::vector<int64_t>& strides) {
    Nested ids;
    for (const int64_t stride : strides) {
      for (auto& bag : ids.emplace_back(stride)) {
        bag.resize(Below(4));
        for (int64_t& id : bag) id = Below(1000);
      }
    }
    return ids;
  }

  // Weights follow from ids, so that they must travel together.
  Kjt Flatten(const Nested& ids, const VariableStride* stride = nullptr) const {
    std::vector<std::string> keys;
    std::vector<int64_t> all_ids;
    std::vector<int64_t> all_lengths;
    for (const auto& bags : ids) {
      keys.push_back(absl::StrCat("k", keys.size()));
      for (const auto& bag : bags) {
        all_ids.insert(all_ids.end(), bag.begin(), bag.end());
        all_lengths.push_back(std::ssize(bag));
      }
    }
    const at::Tensor values = Longs(all_ids).to(GetParam() & 1 ? at::kInt : at::kLong);
    const at::Tensor lengths = Longs(all_lengths).to(GetParam() & 2 ? at::kInt : at::kLong);
    const at::Tensor weights = GetParam() & 4 ? values.to(at::kFloat).div(8) : at::Tensor();
    return Must(stride ? Kjt::FromLengths(keys, values, lengths, weights, *stride)
                       : Kjt::FromLengths(keys, values, lengths, weights));
  }

  // A request, and the bag that each of its samples has under each key.
  std::pair<Kjt, Nested> RandomRequest(bool shared_bags) {
    const int64_t batch_size = Below(5);
    VariableStride stride = {std::vector<int64_t>(num_keys_, batch_size)};
    if (!shared_bags) {
      const Nested ids = RandomIds(stride.stride_per_key);
      return {Flatten(ids), ids};
    }
    for (int64_t& count : stride.stride_per_key) count = 1 + Below(3);
    const Nested bags = RandomIds(stride.stride_per_key);
    Nested samples(num_keys_);
    std::vector<int64_t> inverse;
    for (int64_t i = 0; i < num_keys_ * batch_size; ++i) {
      const int64_t k = i / batch_size;
      inverse.push_back(Below(stride.stride_per_key[k]));
      samples[k].push_back(bags[k][inverse.back()]);
    }
    stride.inverse_indices = Longs(inverse).view({num_keys_, batch_size});
    return {Flatten(bags, &stride), samples};
  }

  std::vector<Kjt> FixedAndVariable() {
    VariableStride stride = {std::vector<int64_t>(num_keys_)};
    for (int64_t& count : stride.stride_per_key) count = Below(4);
    return {RandomRequest(false).first, Flatten(RandomIds(stride.stride_per_key), &stride)};
  }

  std::vector<int64_t> RandomOrder() {
    std::vector<int64_t> order(num_keys_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    return order;
  }

  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  const int64_t num_keys_ = 1 + Below(6);
};

TEST_P(LawsTest, ConcatUndoesSplit) {
  for (const Kjt& features : FixedAndVariable()) {
    std::vector<int64_t> counts(1 + Below(4));
    for (int64_t k = 0; k < num_keys_; ++k) ++counts[Below(std::ssize(counts))];
    EXPECT_THAT(Kjt::Concat(Must(features.Split(counts))), IsOkAndHolds(KjtEq(features)));
  }
}

TEST_P(LawsTest, ThePermutationsInverseAndSelectUndoIt) {
  for (const Kjt& features : FixedAndVariable()) {
    const std::vector<int64_t> order = RandomOrder();
    std::vector<int64_t> inverse(num_keys_);
    for (int64_t k = 0; k < num_keys_; ++k) inverse[order[k]] = k;
    const Kjt permuted = Must(features.Permute(order));
    EXPECT_THAT(permuted.Permute(inverse), IsOkAndHolds(KjtEq(features)));
    EXPECT_THAT(permuted.Select(features.keys()), IsOkAndHolds(KjtEq(features)));
  }
}

TEST_P(LawsTest, FromDictUndoesToDict) {
  const Kjt features = RandomRequest(false).first;
  EXPECT_THAT(Kjt::FromDict(Must(features.ToDict())), IsOkAndHolds(KjtEq(features)));
}

TEST_P(LawsTest, ExpandGivesEachSampleItsBag) {
  const auto [request, samples] = RandomRequest(true);
  EXPECT_THAT(request.Expand(), IsOkAndHolds(KjtEq(Flatten(samples))));
}

TEST_P(LawsTest, JoinAppendsSamplesByName) {
  std::vector<Kjt> requests;
  Nested all_samples(num_keys_);
  for (int r = 0; r < 3; ++r) {
    const auto [request, samples] = RandomRequest(Below(3) == 0);
    const KeyList shuffled = Must(request.Permute(RandomOrder())).keys();
    requests.push_back(r == 0 ? request : Must(request.Select(shuffled)));
    for (int64_t k = 0; k < num_keys_; ++k) {
      all_samples[k].insert(all_samples[k].end(), samples[k].begin(), samples[k].end());
    }
  }
  const Kjt joined = Must(Kjt::JoinBatches(requests));
  EXPECT_EQ(joined.has_inverse_indices(), std::ranges::any_of(requests, &Kjt::has_inverse_indices));
  EXPECT_THAT(joined.Expand(), IsOkAndHolds(KjtEq(Flatten(all_samples))));
}

INSTANTIATE_TEST_SUITE_P(Seeds, LawsTest, testing::Range(0, 64));

}  // namespace
}  // namespace regraft
