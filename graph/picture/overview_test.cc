#include "regraft/graph/picture/overview.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/picture/dot.h"

namespace regraft::picture {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

Overview SurveyOf(const std::string& graph, const std::string& inputs = R"(dict["x"](*))") {
  return Survey(ir::Parse(graph), ir::ParseTreeSpec(inputs).value());
}

std::vector<std::string> Edges(const Overview& overview) {
  std::vector<std::string> edges;
  for (const auto& [from, to] : overview.edges)
    edges.push_back(overview.boxes[from].title + " > " + overview.boxes[to].title);
  return edges;
}

// `count` lines after the input %v0, in which $0 is the line's number and $1 the one before.
std::string Repeat(int count, const std::string& line) {
  std::string text = "%v0 = input\n";
  for (int i = 1; i <= count; ++i) absl::SubstituteAndAppend(&text, line + "\n", i, i - 1);
  return absl::StrCat(text, "output(%v", count, ")");
}

TEST(OverviewTest, LeavesOutWeightsSizesChecksAndPacking) {
  const Overview overview = SurveyOf(R"(
    %values = input
    %lengths = input
    %w = attribute head.weight
    %t = call aten.t.default(%w)
    %n: int = call aten.sym_size.int(%lengths, 0)
    call aten._assert_async.msg(%values)
    %ids = unflatten Jagged(*, *) (%values, %lengths)
    %pooled = call_module tables(%ids) in (tables: torchrec.Bags)
    %rows: float32[batch, 8] = flatten list(*) (%pooled)
    %y = call aten.view.default(%rows, [%n, 8])
    %z = call aten.mm.default(%y, %t)
    output(%z))",
                                     R"(dict["batch"](dict["ids"](Jagged(*, *))))");
  EXPECT_THAT(Edges(overview),
              ElementsAre("batch.ids > tables", "tables > view, mm", "view, mm > result"));
  EXPECT_EQ(overview.boxes[1].kind, Overview::Box::Kind::kSwapped);
  EXPECT_EQ(overview.boxes[1].detail, "Bags");
  EXPECT_EQ(ir::Print(overview.boxes[1].gives.value_or(ir::Type())), "float32[batch, 8]");
}

TEST(OverviewTest, FoldsTheMembersOfAListButNotOtherModulesOfOneType) {
  EXPECT_THAT(Edges(SurveyOf(R"(
    %x = input
    %a = call f(%x) in (bottom: Mlp)
    %b = call f(%a) in (experts.0: Mlp)
    %c = call f(%a) in (experts.1: Mlp)
    %d = call f(%a) in (experts.2: Gate)
    %e = call f(%b, %c, %d) in (top: Mlp)
    output(%e))")),
              UnorderedElementsAre("x > bottom", "bottom > experts.* ×2", "bottom > experts.2",
                                   "experts.* ×2 > top", "experts.2 > top", "top > result"));
}

TEST(OverviewTest, KeepsOperatorsApartThatHaveAModuleBetweenThem) {
  EXPECT_THAT(Edges(SurveyOf(R"(
    %x = input
    %a = call before(%x)
    %b = call f(%a) in (layer: Linear)
    %c = call after(%a, %b)
    output(%c))")),
              UnorderedElementsAre("x > before", "before > layer", "before > after",
                                   "layer > after", "after > result"));
}

TEST(OverviewTest, DrawsAChainOfRepeatsAsALoop) {
  EXPECT_THAT(Edges(SurveyOf(Repeat(
                  50, "%a$0 = call f(%v$1) in (cross.$0: Linear)  %v$0 = call mul(%a$0, %v0)"))),
              UnorderedElementsAre("x > cross.* ×50", "x > mul", "cross.* ×50 > mul",
                                   "mul > cross.* ×50", "mul > result"));
}

TEST(OverviewTest, FoldsOtherNamesOnlyWhereThePictureWouldBeTooLarge) {
  const std::string layer = "%v$0 = call f(%v$1) in (fc$0: Linear)";
  EXPECT_THAT(Edges(SurveyOf(Repeat(2, layer))),
              ElementsAre("x > fc1", "fc1 > fc2", "fc2 > result"));
  EXPECT_THAT(Edges(SurveyOf(Repeat(40, layer))), ElementsAre("x > fc* ×40", "fc* ×40 > result"));
}

TEST(OverviewTest, OpensAModuleOnlyIfItsPartsFit) {
  const std::string part = "%v$0 = call f(%v$1) in (net: Net, net.p$0: T$0, net.p$0.fc: Linear)";
  const Overview small = SurveyOf(Repeat(5, part));
  ASSERT_EQ(small.frames.size(), 2);
  EXPECT_EQ(small.frames[1].title, "net");
  EXPECT_EQ(small.boxes[1].title, "p1");
  EXPECT_EQ(small.boxes[1].frame, 1);
  EXPECT_THAT(Edges(SurveyOf(Repeat(40, part))), ElementsAre("x > net", "net > result"));
}

TEST(OverviewTest, AModuleThatIsAllOfItsParentSharesItsFrame) {
  const Overview overview = SurveyOf(
      Repeat(2, "%v$0 = call f(%v$1) in (a: A, a.b: B, a.b.p$0: T$0, a.b.p$0.fc: Linear)"));
  ASSERT_GE(overview.frames.size(), 2);
  EXPECT_EQ(overview.frames[1].title, "a.b");
}

TEST(OverviewTest, InputsThatGoTheSameWayShareABox) {
  EXPECT_THAT(Edges(SurveyOf(R"(
    %a = input  %b = input  %c = input
    %y = call f(%a, %c) in (left: M)
    output(%y, %b))",
                             R"(dict["a", "pair"](*, list(*, *)))")),
              UnorderedElementsAre("a, pair[1] > left", "pair[0] > result", "left > result"));
}

TEST(DotTest, EscapesWhatGraphvizOrATerminalWouldActOn) {
  const auto dot = [](const std::string& name) {
    return ToDot(SurveyOf("%x = input  %y = call_module \"" + name + "\"(%x)  output(%y)"));
  };
  EXPECT_THAT(dot(R"(a\"]; b)"), HasSubstr(R"(label="a\"]; b")"));
  EXPECT_THAT(dot(R"(<b>é\\N&lt;)"), HasSubstr(R"(label="<b>é\\N&amp;lt;")"));
  EXPECT_THAT(dot(R"(é\033[2J\n)"), HasSubstr(R"(label="é\\033[2J\\n")"));
  EXPECT_THAT(dot(R"(a\377)"), HasSubstr(R"(label="a\\377")"));
}

}  // namespace
}  // namespace regraft::picture
