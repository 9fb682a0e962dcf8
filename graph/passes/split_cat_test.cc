#include "regraft/graph/passes/split_cat.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

std::string AfterSplit(std::string_view rest) {
  return "%x = input  %a, %b = call aten.split_with_sizes.default(%x, [1, 2], dim=1)" +
         std::string(rest);
}

TEST(SplitCatTest, CancelsAJoinOfAllPiecesInOrder) {
  constexpr char kCat[] = "%y: float32[4, 3] = call aten.cat.default([%a, %b], dim=-1)";
  ExpectRewrite(CancelSplitAndCat, AfterSplit(kCat) + "output(%y)",
                AfterSplit("%y.1: float32[4, 3] = call aten.contiguous.default(self=%x)") + kCat +
                    "output(%y.1)");
}

TEST(SplitCatTest, KeepsEveryOtherJoin) {
  for (const char* rest : {
           "%y: float32[4, 3] = call aten.cat.default([%b, %a], dim=1)",
           "%y: float32[4, 3] = call aten.cat.default([%a], dim=1)",
           "%y: float32[4, 3] = call aten.cat.default([%a, %b])",
           "%y: float32[4, 3] = call aten.cat.default([%a, %b], dim=1)  %w = call write(%y)",
           "%y: float32[4, 3] = call aten.cat.default([%a, %b], dim=1)  %w = call write(%a)",
       }) {
    ExpectUnchanged(CancelSplitAndCat, AfterSplit(rest) + "output(%y)");
  }
}

}  // namespace
}  // namespace regraft::ir
