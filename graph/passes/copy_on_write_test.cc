#include "regraft/graph/passes/copy_on_write.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

TEST(CopyOnWriteTest, CopiesAnInputThatIsWrittenThroughAView) {
  ExpectRewrite(CopyBeforeWriting,
                "%x: int64[2] = input  %v = call view(%x)  %w = call write(%v)  output(%x)", R"(
    %x: int64[2] = input
    %x.copy: int64[2] = call aten.clone.default(self=%x)
    %v = call view(%x.copy)
    %w = call write(%v)
    output(%x.copy))");
}

TEST(CopyOnWriteTest, CopiesAViewOfAWeightOnItsWayOut) {
  ExpectRewrite(CopyBeforeWriting, "%w = attribute w  %v: int64[2] = call view(%w)  output(%v)", R"(
    %w = attribute w
    %v: int64[2] = call view(%w)
    %v.copy: int64[2] = call aten.clone.default(self=%v)
    output(%v.copy))");
}

TEST(CopyOnWriteTest, LeavesWritesToTheGraphsOwnValues) {
  ExpectUnchanged(CopyBeforeWriting,
                  "%x: int64[2] = input  %y = call f(%x)  %w = call write(%y)  output(%w)");
}

TEST(CopyOnWriteTest, NamesWrittenWeights) {
  const Graph graph =
      Parse("%a = attribute a  %b = attribute b  %w = call write(%b, %a)  output()");
  EXPECT_THAT(WrittenAttributes(graph, AliasAnalysis(graph, TestEffects)),
              testing::ElementsAre("b"));
}

}  // namespace
}  // namespace regraft::ir
