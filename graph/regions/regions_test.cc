// Which nodes become regions.

#include "regraft/graph/regions/regions.h"

#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::regions {
namespace {

// The graph's calls by their first result, as in "a (b c) d" with a region of two.
std::string Sketch(const ir::Graph& graph) {
  std::vector<std::string> calls;
  for (const ir::Node* node : graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kCall) continue;
    const bool is_region = node->Calls(kRegionOperator);
    calls.push_back(is_region ? "(" + Sketch(*node->Subgraphs()[0]) + ")"
                              : node->output()->name().substr(0, 1));
  }
  return absl::StrJoin(calls, " ");
}

std::string Outlined(const std::string& calls, Options options = {}, double packed_floats = 1e6) {
  ir::Graph graph =
      ir::Parse("%x: float32[s0, 4] = input  %w: float32[4, 4] = attribute w " + calls);
  options.effects = ir::TestEffects;
  Budget budget(packed_floats);
  OutlineRegions(graph, options, budget);
  EXPECT_TRUE(ir::Verify(graph).ok());
  return Sketch(graph);
}

TEST(RegionsTest, GathersNodesAroundThoseThatStay) {
  EXPECT_EQ(Outlined(R"(
      %a: float32[s0, 4] = call aten.relu.default(self=%x)
      %b: float32[s0, 4] = call aten.cos.default(self=%x)
      %c: float32[s0, 4] = call aten.add.Tensor(self=%a, other=%b)
      %d: float32[s0, 4] = call aten.cos.default(self=%c)
      %e: float32[s0, 4] = call aten.tanh.default(self=%d)
      output(%e))"),
            "b (a c) d (e)");
}

TEST(RegionsTest, TakesSizesViewsAndMasksOnlyWithAllTheirUsers) {
  EXPECT_EQ(Outlined(R"(
      %n: int[s0] = call aten.sym_size.int(self=%x, dim=0)
      %v: float32[s0, 2, 2] = call aten.view.default(self=%x, size=[%n, 2, 2])
      %m: bool[s0, 2, 2] = call aten.gt.Scalar(self=%x, other=0)
      %a: float32[s0, 2, 2] = call aten.mul.Tensor(self=%v, other=%m)
      %t: float32[s0, 2, 2] = call aten.mT.default(self=%a)
      output(%t, %m))"),
            "m (n v a) t");
}

TEST(RegionsTest, LeavesWhatMixesSamplesOrIsWrittenTo) {
  EXPECT_EQ(Outlined(R"(
      %a: float32[s0, 4] = call aten.softmax.int(self=%x, dim=0)
      %b: float32[s0, 4] = call aten.relu.default(self=%a)
      %c: float32[s0, 4] = call aten.exp.default(self=%b)
      %d: float32[s0, 4] = call aten.neg_.default(self=%b)
      output(%c, %d))"),
            "a b c d");
}

TEST(RegionsTest, LeavesAGraphThatSeesStrides) {
  EXPECT_EQ(Outlined(R"(
      %a: float32[s0, 4] = call aten.relu.default(self=%x)
      %b: float32[2] = call aten.as_strided.default(self=%a, size=[2], stride=[3])
      output(%b))"),
            "a b");
}

TEST(RegionsTest, LeavesOtherDtypesAndSizesThatVary) {
  EXPECT_EQ(Outlined(R"(
      %h: float32[s0, s1] = input  %d: float64[s0, 4] = input
      %a: float32[s0, s1] = call aten.relu.default(self=%h)
      %b: float64[s0, 4] = call aten.relu.default(self=%d)
      output(%a, %b))"),
            "a b");
}

TEST(RegionsTest, TakesSizesThatACallLinesUpForOneBatch) {
  EXPECT_EQ(Outlined(R"(
      %p: float32[s1 // 3, 4] = input  %q: float32[s2, 4] = input
      %a: float32[s1 // 3, 4] = call aten.relu.default(self=%p)
      %b: float32[s2, 4] = call aten.relu.default(self=%q)
      %c: float32[s0, 8] = call aten.cat.default(tensors=[%x, %a], dim=1)
      output(%b, %c))"),
            "(a c) (b)");
}

TEST(RegionsTest, PacksWeightsOnlyIfItMay) {
  const std::string layer =
      "%a: float32[s0, 4] = call aten.mm.default(self=%x, mat2=%w) output(%a)";
  EXPECT_EQ(Outlined(layer), "(a)");
  EXPECT_EQ(Outlined(layer, {.packs_weights = false}), "a");
  EXPECT_EQ(Outlined(layer, {}, /*packed_floats=*/10), "a");
}

}  // namespace
}  // namespace regraft::regions
