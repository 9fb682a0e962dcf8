#include "regraft/graph/passes/flatten_pairs.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::ir {
namespace {

std::string AfterFlatten(std::string_view rest) {
  return "%x = input  %a, %b = flatten K[f, g](*, none, *) (%x)" + std::string(rest);
}

TEST(FlattenPairsTest, RemovesAnEqualPair) {
  ExpectRewrite(RemoveFlattenPairs,
                AfterFlatten("%y = unflatten K[f, g](*, none, *) (%a, %b)  output(%y)"),
                AfterFlatten("output(%x)"));
}

TEST(FlattenPairsTest, LooksInsideLists) {
  ExpectRewrite(
      RemoveFlattenPairs,
      AfterFlatten("%y = unflatten list(*, K[f, g](*, none, *)) (%b, %a, %b)  output(%y)"),
      AfterFlatten("%y.1 = unflatten list(*, *) (%b, %x)  output(%y.1)"));
}

TEST(FlattenPairsTest, KeepsPairsThatDiffer) {
  for (const char* rest : {
           "%y = unflatten K[g, f](*, none, *) (%a, %b)  output(%y)",
           "%y = unflatten K[f, g](*, *, none) (%a, %b)  output(%y)",
           "%y = unflatten K[f, g](*, none, *) (%b, %a)  output(%y)",
           "%c = call f(%b)  %y = unflatten K[f, g](*, none, *) (%a, %c)  output(%y)",
           "%c = call write(%b)  %y = unflatten K[f, g](*, none, *) (%a, %b)  output(%y)",
       }) {
    ExpectUnchanged(RemoveFlattenPairs, AfterFlatten(rest));
  }
}

TEST(FlattenPairsTest, BuildsAStructureOnce) {
  const std::string first = "%a = input  %b = input  %x = unflatten K[f, g](*, *) (%a, %b) ";
  ExpectRewrite(RemoveFlattenPairs, first + "%y = unflatten K[f, g](*, *) (%a, %b)  output(%x, %y)",
                first + "output(%x, %x)");
  for (const char* second : {
           "%y = unflatten K[g, f](*, *) (%a, %b)",
           "%y = unflatten K[f, g](*, *) (%b, %a)",
           "%y = unflatten K[f, g](*, *) (%a, 1)  %z = unflatten K[f, g](*, *) (%a, 2)",
           "%c = call write(%b)  %y = unflatten K[f, g](*, *) (%a, %b)",
       }) {
    ExpectUnchanged(RemoveFlattenPairs, first + second + "  output(%x, %y)");
  }
}

}  // namespace
}  // namespace regraft::ir
