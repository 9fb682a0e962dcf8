#include "regraft/graph/planning/duplicates.h"

#include "regraft/graph/planning/testing.h"

namespace regraft {
namespace {

TEST(DuplicatesTest, MergesChainsOfEqualCalls) {
  ir::ExpectRewrite(Planned(MergeDuplicates), R"(
    %x = input
    %a = call aten.mul.Tensor(%x, 2)  %b = call aten.cos.default(%a)
    %c = call aten.mul.Tensor(%x, 2)  %d = call aten.cos.default(%c)
    %y = call aten.add.Tensor(%b, %d)
    output(%y))",
                    R"(
    %x = input
    %a = call aten.mul.Tensor(%x, 2)  %b = call aten.cos.default(%a)
    %y = call aten.add.Tensor(%b, %b)
    output(%y))");
}

TEST(DuplicatesTest, LeavesWhatMayDifferOrReachesTheCaller) {
  ir::ExpectUnchanged(Planned(MergeDuplicates), R"(
    %x = input  %z = input
    %a = call aten.mul.Tensor(%x, 0.0)  %b = call aten.mul.Tensor(%x, -0.0)
    %c = call aten.rand_like.default(%x)  %d = call aten.rand_like.default(%x)
    %e = call aten.cos.default(%z)  %w = call write(%z)  %f = call aten.cos.default(%z)
    %g = call aten.sin.default(%x)  %h = call aten.sin.default(%x)
    output(%g, %h))");
}

}  // namespace
}  // namespace regraft
