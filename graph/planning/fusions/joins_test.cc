#include "regraft/graph/planning/fusions/joins.h"

#include "regraft/graph/planning/testing.h"

namespace regraft::ir {
namespace {

std::string WithPieces(std::string_view rest) {
  return "%a: float32[s0, 2, 2] = input  %b: float32[s0, 2, 2] = input " + std::string(rest);
}

TEST(ReadJoinsInPlaceTest, HandsOverThePiecesOfNestedJoins) {
  ExpectRewrite(Planned(ReadJoinsInPlace), WithPieces(R"(
      %c: float32[s0, 2, 4] = call aten.cat.default([%a, %b], dim=-1)
      %d: float32[s0, 2, 6] = call aten.cat.default([%b, %c], dim=2)
      %e: float32[s0, 4, 2] = call aten.cat.default([%a, %b], dim=1)
      %y = call regraft.layers([%d])  %z = call regraft.pairwise_dots([%e])  output(%y, %z))"),
                WithPieces(R"(
      %y = call regraft.layers([%b, %a, %b])  %z = call regraft.pairwise_dots([%a, %b])
      output(%y, %z))"));
}

TEST(ReadJoinsInPlaceTest, KeepsAJoinThatDoesMore) {
  for (const char* join : {
           "%c: float32[s0, 4, 2] = call aten.cat.default([%a, %b], dim=1)",
           "%c: float32[s0, 2, 4] = call aten.cat.default([%a, %b], dim=2)  %u = call neg(%c)",
           "%c: float32[s0, 2, 4] = call aten.cat.default([%a, %b], dim=2)  %u = call write(%a)",
           "%c: float32[s0, 2, 4], %d = call aten.cat.default([%a, %b], dim=2)  %u = call neg(%d)",
           R"(%h: float16[s0, 2, 2] = input
              %c: float32[s0, 2, 4] = call aten.cat.default([%a, %h], dim=2))",
       }) {
    ExpectUnchanged(Planned(ReadJoinsInPlace),
                    WithPieces(join) + " %y = call regraft.layers([%c]) output(%y)");
  }
}

}  // namespace
}  // namespace regraft::ir
