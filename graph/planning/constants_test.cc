#include "regraft/graph/planning/constants.h"

#include "regraft/graph/planning/testing.h"

namespace regraft::ir {
namespace {

TEST(FoldConstantsTest, MarksWhatDependsOnWeightsAlone) {
  ExpectRewrite(Planned(FoldConstants), R"(
      %x = input  %w = attribute w
      %a: float32[2] = call aten.alias.default(%w)
      %b: float32[2] = call aten.zeros.default()
      %c: float32[2] = call aten.add.Tensor(%a, %b)
      %y: float32[2] = call aten.add.Tensor(%x, %c)
      output(%y))",
                R"(
      %x = input  %w = attribute w
      %a: float32[2] = call aten.alias.default(%w) with {regraft.at_load: true}
      %b: float32[2] = call aten.zeros.default() with {regraft.at_load: true}
      %c: float32[2] = call aten.add.Tensor(%a, %b) with {regraft.at_load: true}
      %y: float32[2] = call aten.add.Tensor(%x, %c)
      output(%y))");
}

TEST(FoldConstantsTest, LeavesWhatIsRandomLargeWrittenOrReturned) {
  for (const char* rest : {
           "%a: float32[2] = call aten.rand_like.default(%w)  %y = call aten.add.Tensor(%x, %a)",
           "%a: float32[100000, 1000] = call aten.neg.default(%w)  %y = call aten.add.Tensor(%x, "
           "%a)",
           "%a: float32[-100000, 1000] = call aten.neg.default(%w)  %y = call aten.add.Tensor(%x, "
           "%a)",
           "%a: int64[u0] = call aten.nonzero.default(%w)  %y = call aten.add.Tensor(%x, %a)",
           "%a: float32[2] = call aten.neg.default(%w)  %y = call write(%a, %x)",
           "%a: float32[2] = call aten.neg.default(%w)  %y: float32[2] = call "
           "aten.alias.default(%a)",
       }) {
    ExpectUnchanged(Planned(FoldConstants),
                    std::string("%x = input  %w = attribute w ") + rest + " output(%y)");
  }
}

}  // namespace
}  // namespace regraft::ir
