// Tests EmbeddingTable and the two collections, in one file since each costs a libtorch compile.

#include <cmath>
#include <cstdint>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "ATen/Parallel.h"
#include "ATen/core/Tensor.h"
#include "ATen/ops/cat.h"
#include "ATen/ops/embedding_bag.h"
#include "ATen/ops/rand.h"
#include "ATen/ops/randint.h"
#include "ATen/ops/tensor.h"
#include "ATen/ops/zeros.h"
#include "absl/status/status_matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/embedding/embedding_table.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum RowFormat;

constexpr int64_t kRows = 20;

MATCHER_P(Fails, message, "") {
  return testing::ExplainMatchResult(HasSubstr(message), arg.status().message(), result_listener);
}

MATCHER_P(IsCloseTo, expected, "") {
  return arg.sizes() == expected.sizes() && arg.allclose(expected, 1e-5, 1e-5);
}

at::Tensor Longs(const std::vector<int64_t>& values) { return at::tensor(values, at::kLong); }

EmbeddingTable RandomTable(int64_t dim, RowFormat format = kFp32) {
  return EmbeddingTable::FromWeights(at::rand({kRows, dim}).sub(0.5))->ConvertTo(format).value();
}

// Up to three ids a bag, with weights.
KeyedJaggedTensor RandomFeatures(const KeyList& keys, int64_t batch,
                                 at::ScalarType dtype = at::kLong) {
  const at::Tensor lengths = at::randint(4, {keys.size() * batch}, at::kInt);
  const int64_t count = lengths.sum().item<int64_t>();
  return KeyedJaggedTensor::FromLengths(keys, at::randint(kRows, {count}, dtype), lengths,
                                        at::rand({count}))
      .value();
}

KeyedJaggedTensor Features(const KeyList& keys, const std::vector<int64_t>& ids,
                           const std::vector<int64_t>& lengths) {
  return KeyedJaggedTensor::FromLengths(keys, Longs(ids), Longs(lengths)).value();
}

// What the collection must give, from ATen.
at::Tensor Expected(const EmbeddingBagCollection& collection, const KeyedJaggedTensor& features) {
  std::vector<at::Tensor> columns;
  for (const TableConfig& config : collection.tables()) {
    for (const std::string& name : config.features) {
      const JaggedTensor bags = features.Get(name).value();
      at::Tensor pooled = std::get<0>(at::embedding_bag(
          config.table.Dequantize(), bags.values().to(at::kLong), bags.offsets(), false, /*mode=*/0,
          false, collection.weighted() ? bags.weights() : at::Tensor(), true));
      if (config.pooling == Pooling::kMean) pooled /= bags.lengths().clamp_min(1).unsqueeze(1);
      if (features.has_inverse_indices()) {
        pooled = pooled.index_select(0, features.inverse_indices()[*features.IndexOf(name)]);
      }
      columns.push_back(pooled);
    }
  }
  return at::cat(columns, 1);
}

std::vector<TableConfig> MixedTables() {
  return {{"t0", {"b", "a"}, Pooling::kSum, RandomTable(16)},
          {"t1", {"a"}, Pooling::kMean, RandomTable(5, kInt4)},
          {"c", {}, Pooling::kMean, RandomTable(70, kFp16)}};
}

// Row `r` of table "t" is [r + 1], and it serves feature "f".
std::vector<TableConfig> CountingTable() {
  const at::Tensor rows = at::tensor({1.0f, 2.0f, 3.0f}).unsqueeze(1);
  return {{"t", {"f"}, Pooling::kMean, EmbeddingTable::FromWeights(rows).value()}};
}

TEST(EmbeddingTableTest, SharesRowsUnlessTheirElementsAreApart) {
  const at::Tensor weights = at::rand({6, 8});
  for (const at::Tensor& view : {weights, weights.narrow(1, 2, 3), weights.t()}) {
    const EmbeddingTable table = EmbeddingTable::FromWeights(view).value();
    EXPECT_TRUE(table.Dequantize().equal(view));
    EXPECT_EQ(table.data().is_alias_of(weights), view.stride(1) == 1);
  }
}

TEST(EmbeddingTableTest, ConvertsAsATenDoes) {
  const at::Tensor weights = at::rand({kRows, 7}).mul(100);
  const EmbeddingTable table = EmbeddingTable::FromWeights(weights).value();
  EXPECT_TRUE(table.ConvertTo(kFp16)->data().equal(weights.to(at::kHalf)));
  EXPECT_TRUE(table.ConvertTo(kBf16)->data().equal(weights.to(at::kBFloat16)));
  const EmbeddingTable int8 = table.ConvertTo(kInt8).value();
  EXPECT_THAT(int8.data().sizes(), ElementsAre(kRows, 15));
  EXPECT_TRUE(int8.Dequantize().allclose(weights, 0, 0.2));
}

TEST(EmbeddingTableTest, SlicesShareAndResidentCopiesDoNot) {
  const at::Tensor weights = at::rand({5000, 64});
  const EmbeddingTable table = EmbeddingTable::FromWeights(weights).value();
  const EmbeddingTable slice = table.Slice(3, 10).value();
  EXPECT_TRUE(slice.data().is_alias_of(weights));
  EXPECT_TRUE(slice.MakeResident()->Dequantize().equal(weights.slice(0, 3, 10)));

  const at::Tensor resident = table.MakeResident()->data();
  EXPECT_TRUE(resident.equal(weights));
  EXPECT_FALSE(resident.is_alias_of(weights));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(resident.const_data_ptr()) % (2 << 20), 0);
}

TEST(EmbeddingTableTest, RefusesBadInput) {
  const at::Tensor bytes = at::zeros({2, 12}, at::kByte);
  EXPECT_THAT(EmbeddingTable::FromWeights({}), Fails("got no tensor"));
  EXPECT_THAT(EmbeddingTable::FromWeights(at::zeros({4})), Fails("must be [rows, dim]"));
  EXPECT_THAT(EmbeddingTable::FromWeights(bytes), Fails("got uint8[2, 12]"));
  EXPECT_THAT(EmbeddingTable::FromWeights(at::zeros({2, 2}, at::kMeta)), Fails("on meta"));
  EXPECT_THAT(EmbeddingTable::FromWeights(at::zeros({2, 0})), Fails("dim must be from 1"));
  EXPECT_THAT(EmbeddingTable::FromQuantized(bytes, kFp16, 4), Fails("use FromWeights"));
  EXPECT_THAT(EmbeddingTable::FromQuantized(at::zeros({2, 12}), kInt8, 4), Fails("of uint8"));
  EXPECT_THAT(EmbeddingTable::FromQuantized(bytes, kInt8, INT64_MAX), Fails("dim must be"));
  EXPECT_THAT(EmbeddingTable::FromQuantized(bytes, kInt8, 8), Fails("takes 16 bytes"));
  ABSL_EXPECT_OK(EmbeddingTable::FromQuantized(bytes, kInt8, 8, RowLayout::kTableBatched));
  EXPECT_THAT(RandomTable(4).Slice(5, 21), Fails("not a range of the table's 20 rows"));
  EXPECT_THAT(EmbeddingTable::FromWeights(at::tensor({1.0f, NAN}).view({2, 1}))->ConvertTo(kInt8),
              Fails("row 1: cannot quantize nan"));
}

TEST(EmbeddingBagCollectionTest, NamesAndOrdersOutputsAsTorchRecDoes) {
  const auto collection = EmbeddingBagCollection::Create(MixedTables()).value();
  EXPECT_THAT(collection.output_keys(), ElementsAre("b", "a@t0", "a@t1", "c"));
  EXPECT_THAT(collection.output_widths(), ElementsAre(16, 16, 5, 70));
  const KeyedTensor pooled = collection.Forward(RandomFeatures({"c", "b", "a"}, 2)).value();
  EXPECT_EQ(pooled.keys().names(), collection.output_keys());
  EXPECT_EQ(pooled.length_per_key(), collection.output_widths());
}

TEST(EmbeddingBagCollectionTest, MatchesATenForAnyKeyOrderAndBatch) {
  at::set_num_threads(2);
  for (const bool weighted : {false, true}) {
    const auto collection = EmbeddingBagCollection::Create(MixedTables(), weighted).value();
    for (const int64_t batch : {1, 7, 3001}) {
      for (const KeyedJaggedTensor& features :
           {RandomFeatures({"a", "b", "c"}, batch),
            RandomFeatures({"c", "extra", "b", "a"}, batch, at::kInt)}) {
        EXPECT_THAT(collection.Forward(features)->values(),
                    IsCloseTo(Expected(collection, features)));
      }
    }
  }
}

TEST(EmbeddingBagCollectionTest, TakesNoIdsAndNoSamples) {
  const auto collection = EmbeddingBagCollection::Create(CountingTable()).value();
  EXPECT_THAT(collection.Forward(Features({"f"}, {}, {0, 0}))->values(),
              IsCloseTo(at::zeros({2, 1})));
  EXPECT_THAT(collection.Forward(Features({"f"}, {}, {}))->values().sizes(), ElementsAre(0, 1));
}

TEST(EmbeddingBagCollectionTest, ServesThreadsWhoseKeyOrdersDiffer) {
  const auto collection = EmbeddingBagCollection::Create(MixedTables()).value();
  std::vector<std::jthread> threads;
  for (const KeyList& keys : {KeyList{"a", "b", "c"}, KeyList{"c", "a", "b"}}) {
    threads.emplace_back([&collection, features = RandomFeatures(keys, 3)] {
      const at::Tensor expected = Expected(collection, features);
      for (int i = 0; i < 300; ++i) {
        ASSERT_THAT(collection.Forward(features)->values(), IsCloseTo(expected));
      }
    });
  }
}

TEST(EmbeddingBagCollectionTest, CopiesSharedBagsToTheirSamples) {
  const auto collection = EmbeddingBagCollection::Create(MixedTables()).value();
  const auto features = [](int64_t last_id, const at::Tensor& inverse) {
    return KeyedJaggedTensor::FromLengths({"c", "a", "b"}, Longs({1, 2, 3, 4, 5, 6, last_id}),
                                          Longs({2, 1, 0, 2, 1, 1}), {}, {{1, 3, 2}, inverse})
        .value();
  };
  const at::Tensor inverse = Longs({0, 0, 0, 0, 2, 0, 1, 2, 0, 0, 1, 1}).view({3, 4});
  EXPECT_THAT(collection.Forward(features(7, inverse))->values(),
              IsCloseTo(Expected(collection, features(7, inverse))));
  EXPECT_THAT(collection.Forward(features(99, inverse)), Fails("'b' in sample 2 (bag 1)"));
  EXPECT_THAT(collection.Forward(features(7, {})), Fails("'b' has 2 bags but 'a' has 3"));
}

TEST(EmbeddingBagCollectionTest, FollowsItsBadIdPolicy) {
  const auto forward = [](BadIdPolicy policy) {
    return EmbeddingBagCollection::Create(CountingTable(), false, {.bad_ids = policy})
        ->Forward(Features({"f"}, {1, 2, 3}, {1, 2}));
  };
  EXPECT_THAT(forward(BadIdPolicy::kError),
              Fails("id 3 of feature 'f' in sample 1 is out of range for table 't', which has 3"));
  EXPECT_THAT(forward(BadIdPolicy::kSkip)->values().flatten(), IsCloseTo(at::tensor({2.f, 3.f})));
  EXPECT_THAT(forward(BadIdPolicy::kRowZero)->values().flatten(),
              IsCloseTo(at::tensor({2.f, 2.f})));
}

TEST(EmbeddingBagCollectionTest, ReportsTheFirstBadIdWhicheverThreadFindsIt) {
  at::set_num_threads(2);
  constexpr int64_t kBatch = 4000;
  std::vector<int64_t> ids(3 * kBatch);
  ids[kBatch - 1] = -5;  // The last sample of "b", which is the first output.
  ids[kBatch] = -6;      // The first sample of "a".
  EXPECT_THAT(EmbeddingBagCollection::Create(MixedTables())
                  ->Forward(Features({"b", "a", "c"}, ids, std::vector<int64_t>(3 * kBatch, 1))),
              Fails("id -5 of feature 'b' in sample 3999"));
}

TEST(EmbeddingBagCollectionTest, RefusesBadConfigsAndRequests) {
  const TableConfig table = CountingTable()[0];
  EXPECT_THAT(EmbeddingBagCollection::Create({}), Fails("at least one table"));
  EXPECT_THAT(EmbeddingBagCollection::Create({table, table}), Fails("two tables are named 't'"));
  EXPECT_THAT(EmbeddingBagCollection::Create({{"t", {"f", "f"}, Pooling::kSum, table.table}}),
              Fails("two outputs would be named 'f@t'"));

  const auto collection = EmbeddingBagCollection::Create({table}).value();
  const KeyedJaggedTensor good = Features({"f"}, {1}, {1});
  EXPECT_THAT(collection.Forward(Features({"g"}, {1}, {1})), Fails("'f'"));
  EXPECT_THAT(collection.Forward(Features({"f", "f"}, {1, 2}, {1, 1})), Fails("'f'"));
  EXPECT_THAT(collection.Forward(good.WithValues(at::zeros({1})).value()),
              Fails("ids must be int32 or int64"));
  EXPECT_THAT(EmbeddingBagCollection::Create({table}, /*weighted=*/true)->Forward(good),
              Fails("have no weights"));
}

TEST(EmbeddingCollectionTest, GivesEachIdItsRow) {
  at::set_num_threads(2);
  const auto collection = EmbeddingCollection::Create(MixedTables()).value();
  for (const int64_t batch : {1, 3001}) {
    const KeyedJaggedTensor features = RandomFeatures({"c", "a", "extra", "b"}, batch);
    const JaggedTensorDict dict = collection.Forward(features).value();
    ASSERT_THAT(dict.keys(), ElementsAre("b", "a@t0", "a@t1", "c"));
    int64_t output = 0;
    for (const TableConfig& config : collection.tables()) {
      for (const std::string& name : config.features) {
        const JaggedTensor ids = features.Get(name).value();
        const JaggedTensor& rows = dict[output++];
        EXPECT_TRUE(rows.values().equal(config.table.Dequantize().index_select(0, ids.values())));
        EXPECT_TRUE(rows.lengths().equal(ids.lengths()));
        EXPECT_FALSE(rows.has_weights());
      }
    }
  }
}

TEST(EmbeddingCollectionTest, FollowsItsBadIdPolicy) {
  const auto forward = [](BadIdPolicy policy) {
    return EmbeddingCollection::Create(CountingTable(), {.bad_ids = policy})
        ->Forward(Features({"f"}, {2, -1}, {0, 2}));
  };
  EXPECT_THAT(forward(BadIdPolicy::kError), Fails("id -1 of feature 'f' in sample 1"));
  EXPECT_THAT(forward(BadIdPolicy::kSkip).value()[0].values().flatten(),
              IsCloseTo(at::tensor({3.f, 0.f})));
  EXPECT_THAT(forward(BadIdPolicy::kRowZero).value()[0].values().flatten(),
              IsCloseTo(at::tensor({3.f, 1.f})));
}

// As in torchrec.quant, a pruned id's row is zeros and counts in a mean.
TEST(PrunedIdsTest, AreTakenUnderEveryPolicyByTheTablesThatDo) {
  const EmbeddingTable plain = EmbeddingTable::FromWeights(at::zeros({kRows, 4}).add(6)).value();
  const EmbeddingTable pruned =
      plain.WithPrunedIds().ConvertTo(kInt8)->Slice(0, 5)->MakeResident().value();
  const auto means = [&](BadIdPolicy policy, const std::vector<int64_t>& ids) {
    return EmbeddingBagCollection::Create(
               {{"a", {}, Pooling::kMean, pruned}, {"b", {}, Pooling::kMean, plain}},
               /*weighted=*/false, {.bad_ids = policy})
        ->Forward(Features({"a", "b"}, ids, {3, 2}));
  };
  const at::Tensor expected =
      at::tensor({2.0F, 2.0F, 2.0F, 2.0F, 6.0F, 6.0F, 6.0F, 6.0F}).view({1, 8});
  EXPECT_THAT(means(BadIdPolicy::kError, {-1, 1, -1, 1, 1}).value().values(), IsCloseTo(expected));
  EXPECT_THAT(means(BadIdPolicy::kSkip, {-1, 1, -1, 1, -1}).value().values(), IsCloseTo(expected));
  EXPECT_THAT(means(BadIdPolicy::kRowZero, {-1, 1, -1, 1, -1}).value().values(),
              IsCloseTo(expected));
  EXPECT_THAT(means(BadIdPolicy::kError, {-1, 1, -1, 1, -1}), Fails("id -1 of feature 'b'"));
  EXPECT_THAT(means(BadIdPolicy::kError, {-1, 1, -2, 1, 1}), Fails("id -2 of feature 'a'"));
}

}  // namespace
}  // namespace regraft
