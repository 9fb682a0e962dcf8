#include "regraft/graph/passes/pass.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::testing::ElementsAre;

TEST(RunPassesTest, ReportsChangesAndSkipsDisabledPasses) {
  Graph graph = Parse("output()");
  const Pass passes[] = {{"a", [](Graph&) { return true; }},
                         {"b", [](Graph&) { return false; }},
                         {"c", [](Graph&) { return absl::InternalError("c ran"); }}};
  EXPECT_THAT(RunPasses(passes, graph, {"c"}), IsOkAndHolds(ElementsAre("a")));
  EXPECT_THAT(RunPasses(passes, graph), Refuses("c ran"));
  EXPECT_THAT(RunPasses(passes, graph, {"d"}), Refuses("no pass 'd'; the passes are a, b, c"));
}

TEST(RunPassesTest, BlamesThePassThatBrokeTheGraph) {
  Graph graph = Parse("output()");
  const Pass vandal{"vandal", [](Graph& broken) { return broken.Append({}).outputs().empty(); }};
  EXPECT_THAT(RunPasses({vandal}, graph), Refuses("after the pass vandal: a graph must end"));
}

}  // namespace
}  // namespace regraft::ir
