#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/ops/zeros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/swap/modules/adapter.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/passes/testing.h"

namespace regraft::swap {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Program WithTables(std::string_view graph, std::string_view inputs = "none") {
  Program program = ParseProgram(graph, inputs);
  program.root->SetBuffer("ebc.embedding_bags.users.weight", at::zeros({5, 2}));
  program.root->SetBuffer("ebc.embedding_bags.items.weight", at::zeros({7, 3}));
  program.root->SetBuffer("tags.weight", at::zeros({9, 4}));
  program.root->SetBuffer("on_meta.weight", at::zeros({9, 4}, at::kMeta));
  program.root->SetBuffer("doubles.weight", at::zeros({9, 4}, at::kDouble));
  return program;
}

Program Raised(std::string_view graph, std::string_view inputs = "none") {
  Program program = WithTables(graph, inputs);
  EXPECT_TRUE(RaiseEmbeddingBags(program, ir::TestEffects, {}).value());
  return program;
}

// The tables of all the tree's lookups, each as "lookup: pooling of table[rows] for features".
std::vector<std::string> Tables(const Program& program) {
  std::vector<std::string> tables;
  program.root->ForEach([&](const std::string& path, const Module& module) {
    const auto* lookup = Unwrap<EmbeddingBagCollection>(&module);
    if (!lookup) return;
    for (const TableConfig& config : lookup->tables()) {
      tables.push_back(absl::StrCat(path, ": ", lookup->weighted() ? "weighted " : "",
                                    config.pooling == Pooling::kSum ? "sum" : "mean", " of ",
                                    config.name, "[", config.table.rows(), "] for ",
                                    absl::StrJoin(config.features, ", ")));
    }
  });
  return tables;
}

// An `nn.EmbeddingBag` on its own.

constexpr char kBagInputs[] = R"(
  %ids: int64[n] = input
  %offsets: int64[b] = input
  %scales: float32[n] = input)";

std::string LoneBag() {
  return absl::StrCat(kBagInputs, R"(
    %w: float32[9, 4] = attribute tags.weight
    %y: float32[?, 4], %bag_of_id, %bag_sizes, %argmax = call aten.embedding_bag.padding_idx(
        weight=%w, indices=%ids, offsets=%offsets, scale_grad_by_freq=false, mode=0, sparse=false,
        per_sample_weights=none, include_last_offset=true, padding_idx=none) in (tags: EmbeddingBag)
    output(%y))");
}

// The [1] is kMayHaveSurplus: `embedding_bag` allows ids past the last offset.
std::string LoneLookup() {
  return absl::StrCat(kBagInputs, R"(
    %bags = unflatten KeyedJaggedTensor["tags"][1](*, none, none, *, none, none) (%ids, %offsets)
        in (tags._lookup: EmbeddingBagCollection)
    %result = call_module tags._lookup(%bags) in (tags._lookup: EmbeddingBagCollection)
    %y: float32[?, 4] = flatten KeyedTensor["tags"][4](*) (%result)
        in (tags._lookup: EmbeddingBagCollection)
    output(%y))");
}

TEST(RaiseEmbeddingBagsTest, RaisesEverySpellingOfABag) {
  const std::string decomposed = Edited(LoneBag(), "padding_idx=none", "padding_idx=-1");
  for (const std::string& traced : {
           LoneBag(),
           Edited(Edited(LoneBag(), ", padding_idx=none", ""), ".padding_idx", ".default"),
           Edited(decomposed, "embedding_bag.padding_idx", "_embedding_bag.default"),
           Edited(decomposed, "embedding_bag.padding_idx", "_embedding_bag_forward_only.default"),
       }) {
    SCOPED_TRACE(traced);
    const Program program = Raised(traced);
    ExpectGraphButForNames(program.graph, LoneLookup());
    EXPECT_THAT(Tables(program), ElementsAre("tags._lookup: sum of tags[9] for tags"));
  }
}

TEST(RaiseEmbeddingBagsTest, PassesABagsWeightsOn) {
  const Program program = Raised(Edited(LoneBag(), "weights=none", "weights=%scales"));
  ExpectGraphButForNames(program.graph,
                         Edited(LoneLookup(), "(*, none, none, *, none, none) (%ids, %offsets)",
                                "(*, *, none, *, none, none) (%ids, %scales, %offsets)"));
  EXPECT_THAT(Tables(program), ElementsAre("tags._lookup: weighted sum of tags[9] for tags"));
}

TEST(RaiseEmbeddingBagsTest, AddsTheLastOffsetWhereABagGoesWithout) {
  const std::string completed = Edited(LoneLookup(), "%bags =", R"(
    %id_count: int = call aten.sym_size.int(self=%ids, dim=0) in (tags: EmbeddingBag)
    %bag_count: int = call aten.sym_size.int(self=%offsets, dim=0) in (tags: EmbeddingBag)
    %end: int = call torch.sym_ite(%bag_count, %id_count, 0) in (tags: EmbeddingBag)
    %last: int64[1] = call aten.new_full.default(self=%offsets, size=[1], fill_value=%end)
        in (tags: EmbeddingBag)
    %all: int64[?] = call aten.cat.default(tensors=[%offsets, %last]) in (tags: EmbeddingBag)
    %bags =)");
  ExpectGraphButForNames(Raised(Edited(LoneBag(), "last_offset=true", "last_offset=false")).graph,
                         Edited(completed, "(%ids, %offsets)", "(%ids, %all)"));
}

TEST(RaiseEmbeddingBagsTest, LeavesWhatANativeLookupWouldNotMatch) {
  constexpr std::pair<std::string_view, std::string_view> kEdits[] = {
      {"mode=0", "mode=2"},  // The maximum.
      {"padding_idx=none", "padding_idx=0"},
      {"padding_idx=none", "padding_idx=-1"},  // In this spelling, the last row.
      {"%ids: int64[n]", "%ids: int64[n, 2]"},
      {"output(%y)", "output(%y, %bag_sizes)"},
      {"attribute tags.weight", "call f(%scales)"},
      {"attribute tags.weight", "attribute pickled.weight"},
      {"attribute tags.weight", "attribute on_meta.weight"},
      {"attribute tags.weight", "attribute doubles.weight"},
      {"output(%y)", "%v = call view(%w)  %u = call write(%v)  output(%y)"},
      {"output(%y)", "%u = call write(%ids)  output(%y)"},
      {"output(%y)", "%u = call write(%offsets)  output(%y)"},
  };
  for (const auto& [old_part, new_part] : kEdits) {
    SCOPED_TRACE(new_part);
    const std::string traced = Edited(LoneBag(), old_part, new_part);
    Program program = WithTables(traced);
    EXPECT_FALSE(RaiseEmbeddingBags(program, ir::TestEffects, {}).value());
    ir::ExpectGraph(program.graph, traced);
    EXPECT_THAT(Tables(program), IsEmpty());
  }
}

TEST(RaiseEmbeddingBagsTest, NamesTheModuleOfALookupThatCannotBeMade) {
  Program program = WithTables(LoneBag());
  EXPECT_THAT(RaiseEmbeddingBags(program, ir::TestEffects, {.device = at::kCUDA}),
              Refuses("a lookup in module 'tags': this program has no back end"));
}

// TorchRec's collection, whose tables take the two keys in the opposite order.

constexpr char kFeatures[] =
    R"(dict["features"](KeyedJaggedTensor["user", "item"](*, none, *, none, none, none)))";

constexpr char kCollectionInputs[] = R"(
  %values: int64[n] = input
  %lengths: int32[2*b] = input)";

std::string Collection() {
  return absl::StrCat(kCollectionInputs, R"(
    %users: float32[5, 2] = attribute ebc.embedding_bags.users.weight
    %items: float32[7, 3] = attribute ebc.embedding_bags.items.weight
    %matrix: int32[2, b] = call aten.view.default(self=%lengths, size=[2, -1])
    %totals: int64[2] = call aten.sum.dim_IntList(self=%matrix, dim=[1])
    %total0: int64[], %total1: int64[] = call aten.unbind.int(self=%totals)
    %n0: int[u0] = call aten.item.default(self=%total0)
    %n1: int[u1] = call aten.item.default(self=%total1)
    %fits: bool = call _operator.ge(a=%n0, b=0)
    call aten._assert_scalar.default(self=%fits, assert_msg="u0 >= 0")
    %ids0: int64[u0], %ids1: int64[u1] = call aten.split_with_sizes.default(
        self=%values, split_sizes=[%n0, %n1])
    %zeros: int32[2, 1] = call aten.new_zeros.default(self=%matrix, size=[2, 1], pin_memory=false)
    %sums: int64[2, b] = call aten.cumsum.default(self=%matrix, dim=-1)
    %ends: int32[2, b] = call aten.to.dtype(self=%sums, dtype="int32")
    %all: int32[2, b + 1] = call aten.cat.default(tensors=[%zeros, %ends], dim=-1)
    %offsets0: int32[b + 1], %offsets1: int32[b + 1] = call aten.unbind.int(self=%all)
    %item: float32[b, 3], %i1, %i2, %i3 = call aten.embedding_bag.padding_idx(
        weight=%items, indices=%ids1, offsets=%offsets1, scale_grad_by_freq=false, mode=1,
        sparse=false, per_sample_weights=none, include_last_offset=true, padding_idx=none)
        in (ebc: EmbeddingBagCollection, ebc.embedding_bags.items: EmbeddingBag)
    %user: float32[b, 2], %j1, %j2, %j3 = call aten.embedding_bag.padding_idx(
        weight=%users, indices=%ids0, offsets=%offsets0, scale_grad_by_freq=false, mode=0,
        sparse=false, per_sample_weights=none, include_last_offset=true, padding_idx=none)
        in (ebc: EmbeddingBagCollection, ebc.embedding_bags.users: EmbeddingBag)
    %pooled: float32[b, 5] = call aten.cat.default(tensors=[%item, %user], dim=1)
    output(%pooled))");
}

std::string CollectionLookup() {
  return absl::StrCat(kCollectionInputs, R"(
    %bags = unflatten KeyedJaggedTensor["user", "item"](*, none, *, none, none, none)
        (%values, %lengths) in (ebc._lookup: EmbeddingBagCollection)
    %result = call_module ebc._lookup(%bags) in (ebc._lookup: EmbeddingBagCollection)
    %pooled: float32[b, 5] = flatten KeyedTensor["item", "user"][3, 2](*) (%result)
        in (ebc._lookup: EmbeddingBagCollection)
    output(%pooled))");
}

TEST(RaiseEmbeddingBagsTest, MakesOneLookupOfACollectionAndDropsItsSlicing) {
  const Program program = Raised(Collection(), kFeatures);
  ExpectGraphButForNames(program.graph, CollectionLookup());
  EXPECT_THAT(Tables(program), ElementsAre("ebc._lookup: mean of items[7] for item",
                                           "ebc._lookup: sum of users[5] for user"));
}

TEST(RaiseEmbeddingBagsTest, NumbersKeysThatNoInputNames) {
  ExpectGraphButForNames(
      Raised(Collection(), R"(dict["values", "lengths"](*, *))").graph,
      Edited(Edited(CollectionLookup(), R"("user")", R"("0")"), R"("item")", R"("1")"));
}

TEST(RaiseEmbeddingBagsTest, SplitsColumnsThatAreNotJoinedAsTheyLie) {
  const Program program =
      Raised(Edited(Collection(), "[%item, %user]", "[%user, %item]"), kFeatures);
  ExpectGraphButForNames(program.graph, Edited(CollectionLookup(), "output(%pooled)", R"(
    %item: float32[b, 3], %user: float32[b, 2] = call aten.split_with_sizes_copy.default(
        self=%pooled, split_sizes=[3, 2], dim=1) in (ebc._lookup: EmbeddingBagCollection)
    %joined: float32[b, 5] = call aten.cat.default(tensors=[%user, %item], dim=1)
    output(%joined))"));
}

TEST(RaiseEmbeddingBagsTest, KeepsTheModelsOwnCheckOfTheLengths) {
  constexpr std::string_view kCheck = R"(
    %longest: int32[] = call aten.max.default(self=%lengths)
    %most: int = call aten.item.default(self=%longest)
    %short: bool = call _operator.le(a=%most, b=4)
    call aten._assert_scalar.default(self=%short, assert_msg="at most 4")
    output(%pooled))";
  ExpectGraphButForNames(Raised(Edited(Collection(), "output(%pooled)", kCheck), kFeatures).graph,
                         Edited(CollectionLookup(), "output(%pooled)", kCheck));
}

TEST(RaiseEmbeddingBagsTest, GivesEachModuleALookupOfItsOwn) {
  const std::string traced =
      Edited(Collection(), "ebc: EmbeddingBagCollection, ebc.embedding_bags.users:", "tower:");
  EXPECT_THAT(Tables(Raised(traced, kFeatures)),
              ElementsAre("ebc._lookup: mean of items[7] for item",
                          "tower._lookup: sum of users[5] for user"));
}

// One lookup would read the lengths after the write, and the trace sliced them before it.
TEST(RaiseEmbeddingBagsTest, RaisesBagsOneByOneIfTheirLengthsAreWritten) {
  const Program program =
      Raised(Edited(Collection(), "%item: float32", "%u = call write(%lengths)  %item: float32"),
             kFeatures);
  const std::string text = ir::Print(program.graph);
  EXPECT_THAT(text, testing::HasSubstr("(%ids0, %offsets0)"));
  EXPECT_THAT(text, testing::HasSubstr("(%ids1, %offsets1)"));
  EXPECT_THAT(Tables(program),
              testing::UnorderedElementsAre(testing::EndsWith("mean of items[7] for items"),
                                            testing::EndsWith("sum of users[5] for users")));
}

}  // namespace
}  // namespace regraft::swap
