#include "regraft/graph/fusion/constants.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

bool Fold(Graph& graph, const EffectsOracle& oracle) {
  return FoldConstants(graph, oracle, [](const Node& call) { return !call.Calls("random"); });
}

TEST(FoldConstantsTest, MarksWhatDependsOnWeightsAlone) {
  ExpectRewrite(Fold, R"(
      %x = input  %w = attribute w
      %a: float32[2] = call view(%w)
      %b: float32[2] = call zeros()
      %c: float32[2] = call add(%a, %b)
      %y: float32[2] = call add(%x, %c)
      output(%y))",
                R"(
      %x = input  %w = attribute w
      %a: float32[2] = call view(%w) with {regraft.at_load: true}
      %b: float32[2] = call zeros() with {regraft.at_load: true}
      %c: float32[2] = call add(%a, %b) with {regraft.at_load: true}
      %y: float32[2] = call add(%x, %c)
      output(%y))");
}

TEST(FoldConstantsTest, LeavesWhatIsRandomLargeWrittenOrReturned) {
  for (const char* rest : {
           "%a: float32[2] = call random(%w)  %y = call add(%x, %a)",
           "%a: float32[100000, 1000] = call neg(%w)  %y = call add(%x, %a)",
           "%a: float32[-100000, 1000] = call neg(%w)  %y = call add(%x, %a)",
           "%a: int64[u0] = call nonzero(%w)  %y = call add(%x, %a)",
           "%a: float32[2] = call neg(%w)  %y = call write(%a, %x)",
           "%a: float32[2] = call neg(%w)  %y: float32[2] = call view(%a)",
       }) {
    ExpectUnchanged(Fold, std::string("%x = input  %w = attribute w ") + rest + " output(%y)");
  }
}

}  // namespace
}  // namespace regraft::ir
