#include "regraft/swap/passes/key_slicing.h"

#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/testing.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kSlicing = R"(
  %values: int64[n] = input
  %lengths: int32[2*b] = input
  %unrelated: int32[2*b] = input
  %m: int32[2, b] = call aten.view.default(%lengths, [2, -1])
  %totals = call aten.sum.dim_IntList(%m, [1])
  %t0, %t1 = call aten.unbind.int(%totals)
  %n0 = call aten.item.default(%t0)
  %n1 = call aten.item.default(%t1)
  %ids0, %ids1 = call aten.split_with_sizes.default(%values, [%n0, %n1])
  %again: int32[2, b] = call aten.view.default(%lengths, [2, -1]) # Traced twice.
  %zeros: int32[2, 1] = call aten.full.default([2, 1], 0)
  %sums = call aten.cumsum.default(%again, -1)
  %all = call aten.cat.default([%zeros, %sums], -1)
  %offsets = call aten.select.int(%all, 0, 1)
  output())";

bool MatchesSecondKey(std::string_view old_text, std::string_view new_text) {
  const ir::Graph graph = ir::Parse(absl::StrReplaceAll(kSlicing, {{old_text, new_text}}));
  const auto key = KeySlicingMatcher().Match(graph.Find("ids1"), graph.Find("offsets"), nullptr);
  return key && key->index == 1 && key->key_count == 2 && key->values == graph.Find("values") &&
         key->lengths == graph.Find("lengths");
}

TEST(KeySlicingTest, MatchesTorchRecsSlicing) { EXPECT_TRUE(MatchesSecondKey("", "")); }

TEST(KeySlicingTest, MatchesNothingThatOnlyLooksLikeIt) {
  EXPECT_FALSE(MatchesSecondKey("(%all, 0, 1)", "(%all, 0, 0)"));
  EXPECT_FALSE(MatchesSecondKey("[%n0, %n1]", "[%n1, %n0]"));
  EXPECT_FALSE(MatchesSecondKey("[2, 1], 0", "[2, 1], 1"));
  EXPECT_FALSE(MatchesSecondKey("(%again, -1)", "(%again, 0)"));
  EXPECT_FALSE(MatchesSecondKey("(%m, [1])", "(%m, [0])"));
  EXPECT_FALSE(MatchesSecondKey("%lengths, [2, -1]) #", "%unrelated, [2, -1]) #"));
}

}  // namespace
}  // namespace regraft::swap
