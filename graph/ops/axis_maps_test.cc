// What the rules say. //graph/batch:property_test holds them against libtorch.

#include "regraft/graph/ops/axis_maps.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/testing.h"

namespace regraft::ops {
namespace {

// As "m: 0 -", where a dash is a mixed axis. The operands %v, %m and %c have 1, 2 and 3 axes.
std::string Maps(int result_rank, std::string_view call, size_t result = 0) {
  const std::string type =
      absl::StrCat("float32[", absl::StrJoin(std::vector<int>(result_rank, 3), ", "), "]");
  const ir::Graph graph = ir::Parse(absl::StrCat(
      "%v: int64[3] = input  %m: float32[3, 3] = input  %c: float32[3, 3, 3] = input  %y: ", type,
      ", %z: ", type, " = call aten.", call, "  output()"));
  const std::optional<AxisMaps> maps = AxisMapsOf(graph.Find("y")->producer(), result);
  if (!maps) return "no rule";
  return absl::StrJoin(*maps, ", ", [](std::string* out, const AxisMap& map) {
    absl::StrAppend(out, map.operand->name(), ":");
    for (const int64_t to : map.axes) absl::StrAppend(out, " ", to < 0 ? "-" : absl::StrCat(to));
  });
}

TEST(AxisMapsTest, BroadcastsFromTheLastAxis) {
  EXPECT_EQ(Maps(3, "add_.Tensor(%c, %m)"), "c: 0 1 2, m: 1 2");
  EXPECT_EQ(Maps(2, "cosine_similarity.default(%c, %m)"), "c: 0 - 1, m: - 1");
}

TEST(AxisMapsTest, MovesAxesUpWhenOneIsDropped) {
  EXPECT_EQ(Maps(2, "sum.dim_IntList(self=%c, dim=[1])"), "c: 0 - 1");
  EXPECT_EQ(Maps(3, "sum.dim_IntList(self=%c, dim=[1], keepdim=true)"), "c: 0 - 2");
  EXPECT_EQ(Maps(0, "sum.default(self=%c)"), "c: - - -");
  EXPECT_EQ(Maps(2, "select.int(%c, 0, 1)"), "c: - 0 1");
}

TEST(AxisMapsTest, FollowsPermutations) {
  EXPECT_EQ(Maps(3, "permute.default(%c, [2, 0, 1])"), "c: 1 2 0");
  EXPECT_EQ(Maps(3, "movedim.int(%c, 0, -1)"), "c: 2 0 1");
  EXPECT_EQ(Maps(3, "stack.default([%m, %m], 1)"), "m: 0 2, m: 0 2");
}

TEST(AxisMapsTest, MixesWhatAProductContracts) {
  EXPECT_EQ(Maps(3, "matmul.default(%m, %c)"), "m: 1 -, c: 0 - 2");
  EXPECT_EQ(Maps(2, "matmul.default(%c, %v)"), "c: 0 1 -, v: -");
  EXPECT_EQ(Maps(3, R"(einsum.default("...i, oi -> o...", [%c, %m]))"), "c: 1 2 -, m: 0 -");
}

TEST(AxisMapsTest, GivesEachResultItsOwn) {
  constexpr char kGru[] = "gru.input(input=%c, hx=%c, train=false, batch_first=true)";
  EXPECT_EQ(Maps(3, kGru), "c: 0 - -, c: - 0 -");
  EXPECT_EQ(Maps(3, kGru, 1), "c: 1 - -, c: - 1 -");
}

TEST(AxisMapsTest, HasNoRuleForWhatIsRandomUnclearOrIllTyped) {
  for (const char* call :
       {"dropout.default(%c, 0.5, true)", "batch_norm.default(input=%c, training=true)",
        "gru.input(input=%c, hx=%c, dropout=0.5, train=true)", "softmax.int(%c, 0)",
        "softmax.int(self=%c, dim=3)", "index.Tensor(%c, [%v, none, %v])", "fft_fft.default(%c)",
        R"(einsum.default("ijk", [%c]))", "permute.default(%c, [0, 1])"}) {
    EXPECT_EQ(Maps(3, call), "no rule") << call;
  }
  EXPECT_EQ(Maps(1, "relu.default(%c)"), "no rule");
}

}  // namespace
}  // namespace regraft::ops
