#include "regraft/graph/ir/text.h"

#include "regraft/graph/ir/testing.h"

namespace regraft::ir {
namespace {

using ::testing::HasSubstr;

TEST(TextTest, PrintsWhatItParsed) {
  constexpr std::string_view kText =
      R"(%x: float32[3*s0 + 1, ?] = input with {allow_partial: true, tags: ["a", 1]}
%k: int[5] = input(5)
%"odd name": bool[] = attribute "a b.weight"
%n: int, %f: float, %b: bool = call my.op(%x, scale=1.0, big=1e+30, low=-inf, none, "q\"\n")
%y = call higher_order.cond(%b, {
  %x = input
  output(%x)
}, [%x]) in ("": Net, mlp@2: torch.nn.Linear)
%kt = unflatten dict["a", "b"](KeyedTensor["f"][4](*), none) (%y)
%r = call_module ""(features=%kt)
%p, %q = flatten list(*, *) (%r)
call check()
output(%p, -3)
)";
  EXPECT_EQ(Print(Parse(kText)), kText);
}

TEST(TextTest, NamesTheLineOfASyntaxError) {
  EXPECT_THAT(ParseGraph("%x = input\noutput(%y)"), Refuses("line 2: %y is not defined"));
  EXPECT_THAT(ParseGraph("%x = input\n%x = input"), Refuses("%x is defined twice"));
  EXPECT_THAT(ParseGraph("%x = frob"), Refuses("expected the kind of a node"));
  EXPECT_THAT(ParseGraph("output(\"abc)"), Refuses("not closed"));
  EXPECT_THAT(ParseGraph("output(" + std::string(100000, '[')), Refuses("nested"));
}

TEST(VerifierTest, RefusesEachBrokenInvariant) {
  EXPECT_THAT(ParseGraph("%x = input"), Refuses("must end with its only output node"));
  EXPECT_THAT(ParseGraph("output() output()"), Refuses("only output node"));
  EXPECT_THAT(ParseGraph("%a, %b = input output()"), Refuses("has 2 outputs, not 1"));
  EXPECT_THAT(ParseGraph("%a = input %b = input(%a) output()"), Refuses("one constant"));
  EXPECT_THAT(ParseGraph("%a = unflatten list(*, *) (1) output()"), Refuses("1 arguments, not 2"));
  EXPECT_THAT(ParseGraph("%a = flatten list(*, *) (1) output()"), Refuses("1 outputs, not 2"));
  EXPECT_THAT(ParseGraph("%a = input output() with {k: %a}"), Refuses("not a constant"));
  EXPECT_THAT(ParseGraph("call f({%a = input}) output()"), Refuses("must end with"));
  EXPECT_THAT(ParseGraph("call f([{output()}]) output()"), Refuses("no call's argument"));
  EXPECT_THAT(ParseTreeSpec("dict[a, a](*, *)"), Refuses("1 distinct keys, not 2"));
}

TEST(VerifierTest, RefusesAUseBeforeItsDefinition) {
  Graph graph = Parse("%a = call f()  %b = call g(%a)  output(%b)");
  graph.MoveAfter(graph.Find("a")->producer(), graph.Find("b")->producer());
  EXPECT_THAT(Verify(graph), Refuses("uses %a, which is not defined before it"));
}

TEST(VerifierTest, RefusesANullValue) {
  Graph graph = Parse("%a = call f()  output(%a)");
  graph.SetArguments(graph.Find("a")->producer(), {{"", graph.Find("typo")}});
  EXPECT_THAT(Verify(graph), Refuses("`call f` is given a null pointer"));
}

}  // namespace
}  // namespace regraft::ir
