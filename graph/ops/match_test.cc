#include "regraft/graph/ops/match.h"

#include "regraft/graph/ir/testing.h"

namespace regraft::ops {
namespace {

class MatchTest : public testing::Test {
 protected:
  ir::Value* Named(std::string_view name) const { return graph_.Find(name); }

  const ir::Graph graph_ = ir::Parse(R"(
      %a = input  %b = input
      %t = call aten.mT.default(%a)
      %gram = call aten.bmm.default(%a, %t)
      %mixed = call aten.matmul.default(self=%b, other=%t)
      %both = call aten.concat.default([%gram, %mixed], -1)
      %y = call aten.relu_.default(%both)
      output(%y))");
  ir::Value* x_ = nullptr;
  ir::Value* other_ = nullptr;
};

TEST_F(MatchTest, AVariableThatIsCapturedTwiceIsOneValue) {
  const Pattern gram =
      Made(Op::kMatmul,
           {{"self", Capture(x_)}, {"other", Made(Op::kSwapLastAxes, {{"self", Capture(x_)}})}});
  EXPECT_FALSE(gram.Matches(Named("mixed")));
  EXPECT_EQ(x_, nullptr);
  EXPECT_TRUE(gram.Matches(Named("gram")->producer()));
  EXPECT_EQ(x_, Named("a"));
}

TEST_F(MatchTest, AnAlternativeThatFailsCapturesNothing) {
  const Pattern either = Made(Op::kMatmul, {{"self", Capture(other_)}, {"other", None()}}) |
                         Made(Op::kMatmul, {{"other", Capture(x_)}});
  EXPECT_TRUE(either.Matches(Named("gram")));
  EXPECT_EQ(x_, Named("t"));
  EXPECT_EQ(other_, nullptr);
}

TEST_F(MatchTest, CanDemandASingleUse) {
  EXPECT_TRUE(Anything().UsedOnce().Matches(Named("gram")));
  EXPECT_FALSE(Anything().UsedOnce().Matches(Named("t")));
}

TEST_F(MatchTest, MatchesListsAndAxes) {
  const auto cat = [&](std::vector<Pattern> pieces, int64_t axis) {
    return Made(Op::kCat, {{"tensors", List(std::move(pieces))}, {"dim", Axis(axis, 3)}})
        .Matches(Named("both"));
  };
  EXPECT_FALSE(cat({Anything()}, 2));
  EXPECT_FALSE(cat({Anything(), Anything()}, 1));
  EXPECT_TRUE(cat({Anything(), Capture(x_)}, 2));
  EXPECT_EQ(x_, Named("mixed"));
}

TEST_F(MatchTest, TakesAnInPlaceFormOnlyWhenAsked) {
  EXPECT_FALSE(Made(Op::kRelu).Matches(Named("y")));
  EXPECT_TRUE(MadeInPlace(Op::kRelu).Matches(Named("y")));
}

TEST_F(MatchTest, CapturesNoConstant) {
  EXPECT_FALSE(Capture(x_).Matches(ir::Argument(1)));
  EXPECT_TRUE(Number(1).Matches(ir::Argument(1.0)));
  EXPECT_FALSE(Anything().Matches(Named("missing")));
}

}  // namespace
}  // namespace regraft::ops
