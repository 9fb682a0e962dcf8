#include "absl/strings/str_cat.h"
#include "regraft/graph/partition/outline.h"
#include "regraft/graph/partition/region.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

using ::testing::ElementsAre;

// Each region as its path, call number and the names of its nodes.
std::vector<std::string> Describe(const std::vector<Region>& regions) {
  std::vector<std::string> lines;
  for (const Region& region : regions) {
    lines.push_back(absl::StrCat(region.call.path, "@", region.call.index, ":"));
    for (const Node* node : region.nodes) lines.back() += " " + node->output()->name();
  }
  return lines;
}

Region RegionOfM(Graph& graph) {
  return PartitionByModule(graph, [](const ModuleCall& call) { return call.path == "m"; })[0];
}

// %c depends on the region and %b feeds it; both stand among its nodes.
constexpr std::string_view kInterleaved = R"(
  %x = input
  %a = call f(%x) in (m: M)
  %c = call g(%a)
  %b = call h(%x)
  %d = call f(%a, %b, %x) in (m: M)
  output(%c, %d))";

TEST(PartitionTest, GivesEachCallOfTheOutermostModuleItsOwnRegion) {
  Graph graph = Parse(R"(
    %a = call f() in (m: M, m.inner: M)
    %b = call f() in (other: Other)
    %c = call f() in (m@1: M)
    %d = call f() in (m: M)
    output())");
  EXPECT_THAT(Describe(PartitionByModule(graph, [](auto& call) { return call.type == "M"; })),
              ElementsAre("m@0: a d", "m@1: c"));
}

TEST(PartitionTest, SplitsPickedNodesOnlyWhereAPathLeavesThem) {
  Graph graph = Parse(R"(
    %x = input
    %a = call f(%x)
    %b = call g(%a)
    %c = call f(%a, %b)
    %d = call f(%x)
    output(%c, %d))");
  const auto regions = PartitionByPredicate(graph, [](auto& node) { return !node.Calls("g"); });
  ASSERT_THAT(Describe(regions), ElementsAre("@0: a d", "@0: c"));
  for (const Region& region : regions) {
    ABSL_EXPECT_OK(ReplaceWithCall(graph, region, "fused", TestEffects));
  }
  ABSL_EXPECT_OK(Verify(graph));
}

TEST(PartitionTest, TakesBoundariesFromTheDataFlow) {
  Graph graph = Parse(kInterleaved);
  const Boundary boundary = FindBoundary(RegionOfM(graph));
  EXPECT_THAT(boundary.operands, ElementsAre(graph.Find("x"), graph.Find("b")));
  EXPECT_THAT(boundary.results, ElementsAre(graph.Find("a"), graph.Find("d")));
}

TEST(OutlineTest, ReplacesARegionWithACall) {
  Graph graph = Parse(kInterleaved);
  ABSL_ASSERT_OK(ReplaceWithCall(graph, RegionOfM(graph), "fused", TestEffects));
  ExpectGraph(graph, R"(
    %x = input
    %b = call h(%x)
    %a.1, %d.2 = call fused(%x, %b)
    %c = call g(%a.1)
    output(%c, %d.2))");
}

TEST(OutlineTest, LiftsARegionOut) {
  Graph graph = Parse(kInterleaved);
  ABSL_ASSERT_OK(LiftOut(graph, RegionOfM(graph), TestEffects));
  ExpectGraph(graph, R"(
    %x = input
    %b = call h(%x)
    %a.1, %d.2 = call higher_order.invoke_subgraph({
      %x = input
      %b = input
      %a = call f(%x) in (m: M)
      %d = call f(%a, %b, %x) in (m: M)
      output(%a, %d)
    }, "m", %x, %b)
    %c = call g(%a.1)
    output(%c, %d.2))");
}

TEST(OutlineTest, RefusesARegionThatIsNotConvex) {
  constexpr std::string_view kText =
      "%a = call f() in (m: M)  %b = call g(%a)  %c = call f(%b) in (m: M)  output(%c)";
  Graph graph = Parse(kText);
  EXPECT_THAT(LiftOut(graph, RegionOfM(graph), TestEffects), Refuses("not convex: it needs %b"));
  ExpectGraph(graph, kText);
}

TEST(OutlineTest, RefusesToMoveAReadPastAWrite) {
  Graph graph = Parse(R"(
    %x = input
    %a = call f(%x) in (m: M)
    %w = call write(%x)
    %b = call f(%a) in (m: M)
    output(%b))");
  EXPECT_THAT(LiftOut(graph, RegionOfM(graph), TestEffects), Refuses("reorder uses of %x"));
}

}  // namespace
}  // namespace regraft::ir
