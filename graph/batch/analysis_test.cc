#include "regraft/graph/batch/analysis.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/batch/assertions.h"
#include "regraft/graph/batch/lone_sample.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::batch {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Kind = Flow::Kind;

const Extent& Batch() {
  static const Extent batch = Extent::Symbol("batch");
  return batch;
}

TEST(ExtentTest, HasOneFormAndDividesOnlyExactly) {
  const Extent length = Extent::Symbol("length");
  EXPECT_TRUE(Batch() * (length + 1) == Batch() + length * Batch());
  EXPECT_TRUE((Batch() * length + Batch()) * 6 / (length * 2 + 2) == Batch() * 3);
  EXPECT_EQ((Batch() + Batch() * -1).constant(), 0);
  for (const Extent& unknown : {(Batch() + 1) / Batch(), Batch() * 3 / 2, Batch() / 0,
                                Batch() / length, Extent(INT64_MAX) * 2, Extent() + 1}) {
    EXPECT_FALSE(unknown.known());
    EXPECT_FALSE(unknown == Extent());
  }
}

// The inputs are dense %x and %history, and the %ids, %weights and %lengths of two keys. %others
// are the lengths of other bags. `B` stands for the batch size.
class AnalysisTest : public testing::Test {
 protected:
  void Analyse(std::string_view body, bool is_static = false) {
    graph_ = ir::Parse(absl::StrReplaceAll(absl::StrCat(R"(
        %x: float32[B, 4] = input  %history: float32[B, l, 4] = input
        %ids: int64[n] = input  %weights: float32[n] = input
        %lengths: int32[2*B] = input  %others: int32[2*B] = input
        %w: float32[4, 4] = attribute w
        %b: int = call aten.sym_size.int(self=%x, dim=0) )",
                                                        body, " output(%y)"),
                                           {{"B", is_static ? "4" : "s"}}));
    FlowState state{
        .batch = is_static ? 4 : Batch(), .is_static = is_static, .has_several = has_several_};
    if (!is_static) state.batch_symbols["s"] = Batch();
    const Bags bags{graph_.Find("ids"), 0, 2};
    state.flows = {{graph_.Find("x"), Flow::Samples()},
                   {graph_.Find("history"), Flow::Samples()},
                   {graph_.Find("ids"), Flow::Ids(bags)},
                   {graph_.Find("weights"), Flow::Ids(bags)},
                   {graph_.Find("lengths"), Flow::Lengths(bags)},
                   {graph_.Find("others"), Flow::Lengths({graph_.Find("others"), 0, 2})}};
    analysis_.emplace(graph_, std::move(state), ir::TestEffects);
  }

  const Flow& Of(std::string_view name) const { return analysis_->Of(graph_.Find(name)); }

  // The first results of the breaks. Those that padding does not mind are in brackets.
  std::vector<std::string> Breaks() const {
    std::vector<std::string> names;
    for (const ir::Node* node : graph_.Nodes()) {
      const Break* broken = analysis_->BreakAt(*node);
      if (!broken) continue;
      const std::string& name = node->output()->name();
      names.push_back(broken->ignores_empty_samples ? "(" + name + ")" : name);
    }
    return names;
  }

  bool has_several_ = false;
  ir::Graph graph_;
  std::optional<Analysis> analysis_;
};

TEST_F(AnalysisTest, FollowsTheBatchThroughSymbolicShapes) {
  Analyse(R"(
      %u: float32[B, 1, 4] = call aten.unsqueeze.default(self=%x, dim=1)
      %all: float32[B, l + 1, 4] = call aten.cat.default(tensors=[%history, %u], dim=1)
      %rows: float32[B*l + B, 4] = call aten.view.default(self=%all, size=[-1, 4])
      %t: float32[l + 1, B, 4] = call aten.transpose.int(self=%all, dim0=0, dim1=1)
      %steps: float32[B*(l + 1), 4] = call aten.reshape.default(self=%t, shape=[-1, 4])
      %y: float32[B, l + 1, 4] = call aten.view.default(self=%rows, size=[%b, -1, 4]))");
  const Extent places = Extent::Symbol("l") + 1;
  EXPECT_THAT(Breaks(), IsEmpty());
  EXPECT_TRUE(Of("rows").SameLayout({.kind = Kind::kSamples, .inner = places}));
  EXPECT_TRUE(Of("steps").SameLayout({.kind = Kind::kSamples, .outer = places}));
  EXPECT_TRUE(Of("y").SameLayout(Flow::Samples()) && Of("y").splits_by_sample());
}

TEST_F(AnalysisTest, ABreakEndsOnlyItsRegion) {
  Analyse(R"(
      %h: float32[B, 4] = call aten.relu.default(self=%x)
      %u: float32[4, B] = call shop.unknown.default(%h)
      %m: float32[4] = call aten.mean.dim(self=%h, dim=[0])
      %beside: float32[B, 4] = call aten.neg.default(self=%h)
      %centred: float32[B, 4] = call aten.sub.Tensor(self=%h, other=%m)
      %y: float32[4, B] = call aten.mm.default(self=%w, mat2=%u))");
  EXPECT_THAT(Breaks(), ElementsAre("u", "m"));
  EXPECT_TRUE(Of("beside").splits_by_sample());
  EXPECT_TRUE(Of("y").SameLayout(Flow::Samples(1)));
  for (const char* name : {"u", "m", "centred", "y"}) EXPECT_FALSE(Of(name).apart) << name;
}

TEST_F(AnalysisTest, TheBatchSizeIsAShapeButNoNumber) {
  Analyse(R"(
      %z: float32[B, 4] = call aten.zeros.default(size=[%b, 4])
      %full: float32[4] = call aten.full.default(size=[4], fill_value=%b)
      %places: int64[B] = call aten.arange.default(end=%b)
      %shifted: int64[B] = call aten.add.Tensor(self=%places, other=1)
      %bare: float32[B, 4] = call aten.squeeze.default(self=%x)
      %y: float32[B, 4] = call aten.div.Tensor(self=%x, other=%b))");
  EXPECT_THAT(Breaks(), ElementsAre("full", "shifted", "(bare)", "y"));
  EXPECT_TRUE(Of("z").SameLayout(Flow::Samples()));
}

TEST_F(AnalysisTest, ASampleMayIndexItsOwnRow) {
  const auto breaks = [&](std::string_view range, bool is_static) {
    Analyse(absl::StrCat("%rows: int64[B] = call aten.arange.", range, R"(
        %last: int64[B] = call aten.argmax.default(self=%x, dim=1)
        %y: float32[B, 4] = call aten.index.Tensor(self=%history, indices=[%rows, %last]))"),
            is_static);
    return Breaks();
  };
  EXPECT_THAT(breaks("default(end=%b)", false), IsEmpty());
  EXPECT_THAT(breaks("default(end=4)", true), IsEmpty());
  EXPECT_THAT(breaks("start_step(start=3, end=-1, step=-1)", true), ElementsAre("y"));
}

// TorchRec's slicing of the second key, and a lookup of that.
std::string Pooled(std::string_view old_text = "", std::string_view new_text = "") {
  return absl::StrReplaceAll(R"(
      %scaled: float32[n] = call aten.mul.Tensor(self=%weights, other=2)
      %m: int32[2, B] = call aten.view.default(self=%lengths, size=[2, -1])
      %totals: int64[2] = call aten.sum.dim_IntList(self=%m, dim=[1])
      %t0: int64[], %t1: int64[] = call aten.unbind.int(self=%totals)
      %n0: int = call aten.item.default(self=%t0)
      %n1: int = call aten.item.default(self=%t1)
      %i0: int64[u0], %i1: int64[u1] = call aten.split_with_sizes.default(self=%ids, split_sizes=[%n0, %n1])
      %w0: float32[u0], %w1: float32[u1] = call aten.split_with_sizes.default(self=%scaled, split_sizes=[%n0, %n1])
      %again: int32[2, B] = call aten.view.default(self=%lengths, size=[2, -1]) #
      %ends: int64[2, B] = call aten.cumsum.default(self=%again, dim=1)
      %zeros: int64[2, 1] = call aten.full.default(size=[2, 1], fill_value=0)
      %all: int64[2, B + 1] = call aten.cat.default(tensors=[%zeros, %ends], dim=1)
      %offsets: int64[B + 1] = call aten.select.int(self=%all, dim=0, index=1)
      %y: float32[B, 4] = call aten.embedding_bag.default(weight=%w, indices=%i1, offsets=%offsets,
          per_sample_weights=%w1, include_last_offset=true))",
                             {{old_text, new_text}});
}

TEST_F(AnalysisTest, IdsStayWithTheirSamples) {
  Analyse(Pooled());
  EXPECT_THAT(Breaks(), IsEmpty());
  EXPECT_TRUE(Of("y").SameLayout(Flow::Samples()) && Of("y").splits_by_sample());
}

TEST_F(AnalysisTest, WhatMixesIdsIsABreakThatPaddingDoesNotMind) {
  const std::pair<std::string, std::string> changes[] = {
      {"%scaled: float32[n] = call aten.mul.Tensor(self=%weights, other=2)",
       "%sum: float32[] = call aten.sum.default(self=%weights) "
       "%scaled: float32[n] = call aten.div.Tensor(self=%weights, other=%sum)"},
      {"%scaled: float32[n] = call aten.mul.Tensor(self=%weights, other=2)",
       "%n: int = call aten.sym_size.int(self=%ids, dim=0) "
       "%scaled: float32[n] = call aten.div.Tensor(self=%weights, other=%n)"},
      {"mul.Tensor(self=%weights, other=2)", "flip.default(self=%weights, dims=[0])"},
      {"[%n0, %n1]", "[%n1, %n0]"},
      {"index=1", "index=0"},
      {"per_sample_weights=%w1", "per_sample_weights=%w0"},
      {"%lengths, size=[2, -1]) #", "%others, size=[2, -1])"},
      {"fill_value=0", "fill_value=1"},
  };
  for (const auto& [old_text, new_text] : changes) {
    Analyse(Pooled(old_text, new_text));
    EXPECT_FALSE(Of("y").apart) << new_text;
    EXPECT_THAT(Breaks(), testing::Each(testing::StartsWith("("))) << new_text;
    EXPECT_TRUE(Of("y").SameLayout(Flow::Samples())) << new_text;
  }
}

TEST_F(AnalysisTest, RunningTotalsAreNoSamplesOwn) {
  Analyse(R"(
      %ends: int64[2*B] = call aten.cumsum.default(self=%lengths, dim=0)
      %starts: int64[2*B] = call aten.sub.Tensor(self=%ends, other=%lengths)
      %y: int64[2*B] = call aten.sub_.Tensor(self=%ends, other=1))");
  EXPECT_THAT(Breaks(), ElementsAre("(starts)", "(y)"));
  EXPECT_FALSE(Of("starts").apart || Of("y").apart);
}

TEST_F(AnalysisTest, TheBatchSizeCannotHideInAnUnknownSize) {
  Analyse(R"(
      %half: float = call _operator.truediv(%b, 2)
      %count: int = call math.ceil(%half)
      %y: float32[?] = call aten.ones.default(size=[%count]))");
  EXPECT_THAT(Breaks(), ElementsAre("y"));
}

TEST_F(AnalysisTest, SamplesMustNotShareMemoryThatIsWritten) {
  const std::string row = "%z: float32[1, 4] = call aten.zeros.default(size=[1, 4]) ";
  const std::string fill =
      "%y: float32[B, 4] = call aten.masked_fill_.Scalar(self=%m, mask=%x, value=1)";
  for (const bool is_static : {false, true}) {
    const std::string expand =
        absl::StrCat("float32[B, 4] = call aten.expand.default(self=%z, size=[",
                     is_static ? "4" : "%b", ", 4]) ");
    Analyse(absl::StrCat(row, "%m: ", expand, fill), is_static);
    EXPECT_THAT(Breaks(), ElementsAre("y"));
    Analyse(absl::StrCat(row, "%e: ", expand,
                         "%m: float32[B, 4] = call aten.clone.default(self=%e) ", fill),
            is_static);
    EXPECT_THAT(Breaks(), IsEmpty());
  }
  Analyse(R"(
      %z: float32[4, 4] = call aten.zeros.default(size=[4, 4])
      %e: float32[4, 4] = call aten.expand_as.default(self=%z, other=%x)
      %c: float32[4, 4] = call aten.add_.Tensor(self=%z, other=%w)
      %y: float32[4, 4] = call aten.add.Tensor(self=%x, other=%e))",
          /*is_static=*/true);
  EXPECT_THAT(Breaks(), ElementsAre("c"));
}

TEST_F(AnalysisTest, AWriteShowsThatAStaticSizeIsTheBatch) {
  Analyse(R"(
      %bias: float32[4] = call aten.select.int(self=%w, dim=0, index=0)
      %z: float32[4, 4] = call aten.zeros.default(size=[4, 4])
      %a: float32[4, 4] = call aten.add_.Tensor(self=%z, other=%bias)
      %sum: float32[4, 4] = call aten.add_.Tensor(self=%a, other=%x)
      %out: float32[8, 4] = call aten.zeros.default(size=[8, 4])
      %t: float32[4, 8] = call aten.t.default(self=%out)
      %part: float32[4, 4] = call aten.slice.Tensor(self=%t, dim=1, start=4)
      %c: float32[4, 4] = call aten.copy_.default(self=%part, src=%sum)
      %y: float32[8, 4] = call aten.relu.default(self=%out))",
          /*is_static=*/true);
  EXPECT_THAT(Breaks(), IsEmpty());
  EXPECT_TRUE(Of("y").SameLayout(Flow::Samples(1)) && Of("y").apart);
}

TEST_F(AnalysisTest, AnotherViewOfSuchATensorIsNoLongerFixed) {
  Analyse(R"(
      %z: float32[4, 4] = call aten.zeros.default(size=[4, 4])
      %first: float32[4] = call aten.select.int(self=%z, dim=0, index=0)
      %a: float32[4, 4] = call aten.add_.Tensor(self=%z, other=%x)
      %y: float32[4, 4] = call aten.add.Tensor(self=%x, other=%first))",
          /*is_static=*/true);
  EXPECT_THAT(Breaks(), ElementsAre("y"));
}

TEST_F(AnalysisTest, AWriteTaintsEveryViewOfItsTarget) {
  Analyse(R"(
      %h: float32[B, 4] = call aten.relu.default(self=%x)
      %before: float32[B, 4] = call aten.neg.default(self=%h)
      %column: float32[B] = call aten.select.int(self=%h, dim=1, index=0)
      %mean: float32[] = call aten.mean.default(self=%x)
      %c: float32[B] = call aten.sub_.Tensor(self=%column, other=%mean)
      %y: float32[B, 4] = call aten.neg.default(self=%h))");
  EXPECT_TRUE(Of("before").apart);
  EXPECT_FALSE(Of("y").apart);
}

TEST_F(AnalysisTest, WrittenLengthsNoLongerCutTheIds) {
  Analyse("%more: int32[2*B] = call aten.mul_.Tensor(self=%lengths, other=2)" + Pooled());
  EXPECT_FALSE(Of("y").apart);
}

TEST_F(AnalysisTest, FindsTheAssertionsThatAPartOfTheBatchMightFail) {
  const auto holds_for_parts = [&](std::string_view condition) {
    Analyse(absl::StrCat(R"(
        %n: int = call aten.sym_size.int(self=%ids, dim=0)
        %longest: int32[] = call aten.max.default(self=%lengths)
        %most: int = call aten.item.default(self=%longest)
        %positive: bool[B, 4] = call aten.gt.Scalar(self=%x, other=0) )",
                         condition, R"(
        call aten._assert_async.msg(self=%c, assert_msg="")
        %y: float32[B, 4] = call aten.relu.default(self=%x))"));
    return !FindAssertionOnTheWholeBatch(graph_, analysis_->state());
  };
  EXPECT_TRUE(holds_for_parts("%c: bool = call _operator.le(a=%most, b=4)"));
  EXPECT_TRUE(holds_for_parts("%c: bool = call _operator.ge(a=%n, b=0)"));
  EXPECT_TRUE(holds_for_parts("%c: bool = call _operator.gt(a=100, b=%b)"));
  EXPECT_TRUE(holds_for_parts("%c: bool[] = call aten.all.default(self=%positive)"));
  EXPECT_TRUE(holds_for_parts(R"(
      %some: bool[] = call aten.any.default(self=%positive)
      %c: bool[] = call aten.logical_not.default(self=%some))"));

  EXPECT_FALSE(holds_for_parts("%c: bool = call _operator.ge(a=%most, b=1)"));
  EXPECT_FALSE(holds_for_parts("%c: bool = call _operator.ge(a=%n, b=4)"));
  EXPECT_FALSE(holds_for_parts("%c: bool = call _operator.gt(a=%n, b=0)"));
  EXPECT_FALSE(holds_for_parts("%c: bool = call _operator.eq(a=%b, b=2)"));
  EXPECT_FALSE(holds_for_parts("%c: bool[] = call aten.any.default(self=%positive)"));
  EXPECT_FALSE(holds_for_parts(R"(
      %sum: float32[] = call aten.sum.default(self=%x)
      %c: bool[] = call aten.lt.Scalar(self=%sum, other=9))"));
}

TEST_F(AnalysisTest, TellsWhatASqueezeDoesToOneSample) {
  has_several_ = true;
  const auto is_squeezed = [&](std::string_view rest) -> std::optional<bool> {
    Analyse(absl::StrCat("%q: float32[B, 4] = call aten.squeeze.default(self=%x) ", rest));
    const auto squeezed = SqueezedForOneSample(graph_, analysis_->state());
    return squeezed ? std::optional(squeezed->contains(graph_.Find("y"))) : std::nullopt;
  };
  EXPECT_EQ(is_squeezed("%y: float32[B, 4] = call aten.sigmoid.default(self=%q)"), true);
  EXPECT_EQ(is_squeezed("%y: float32[B, 4] = call aten.linear.default(input=%q, weight=%w)"), true);
  EXPECT_EQ(is_squeezed("%y: float32[B, 4] = call aten.add.Tensor(self=%q, other=%q)"), true);
  EXPECT_EQ(is_squeezed("%y: float32[B, 4] = call aten.add.Tensor(self=%q, other=%x)"), false);
  EXPECT_EQ(is_squeezed("%y: float32[B, 4] = call aten.squeeze.dim(self=%x, dim=1)"), false);
  EXPECT_EQ(is_squeezed("%y: float32[B] = call aten.sum.dim_IntList(self=%q, dim=[1])"),
            std::nullopt);
}

}  // namespace
}  // namespace regraft::batch
