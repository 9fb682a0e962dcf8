#include "regraft/graph/passes/unlift.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

TEST(UnliftTest, ReadsUsedWeightsAndDropsUnusedOnes) {
  ExpectRewrite([](Graph& graph) { return Unlift(graph, {{"p", "mlp.weight"}, {"q", "idle"}}); },
                "%p: float32[2] = input  %q = input  %x = input  %y = call f(%x, %p)  output(%y)",
                R"(
    %mlp.weight: float32[2] = attribute mlp.weight
    %x = input
    %y = call f(%x, %mlp.weight)
    output(%y))");
}

}  // namespace
}  // namespace regraft::ir
