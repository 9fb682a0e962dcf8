#include "regraft/graph/ops/call.h"

#include <string>

#include "regraft/graph/ir/testing.h"

namespace regraft::ops {
namespace {

class CallTest : public testing::Test {
 protected:
  Call Of(const std::string& text) {
    graph_ = ir::Parse("%a = input  %b = input  %y = " + text + "  output(%y)");
    return Call(graph_.Find("y")->producer());
  }

  ir::Graph graph_;
};

TEST_F(CallTest, KnowsEverySpelling) {
  for (const std::string name : {"cat", "concat", "concatenate"}) {
    const Call call = Of("call aten." + name + ".default([%a, %b])");
    EXPECT_TRUE(call.Is(Op::kCat)) << name;
    EXPECT_EQ(call.family(), Family::kJoin);
  }
  EXPECT_EQ(Of("call aten.view.default(%a, [2])").op(), Op::kReshape);
  EXPECT_EQ(Of(R"(call aten.view.dtype(%a, "int32"))").op(), Op::kBitCast);
  EXPECT_EQ(Of("call aten.max.other(%a, %b)").family(), Family::kPointwise);
  EXPECT_EQ(Of("call aten.max.dim(%a, 0)").family(), Family::kReduction);
}

TEST_F(CallTest, KnowsNothingOfLookAlikes) {
  for (const char* text : {"call shop.cat.default([%a])", "call aten.catalog.default(%a)",
                           "call_module aten.cat.default(%a)"}) {
    EXPECT_EQ(Of(text).op(), Op::kUnknown) << text;
  }
}

TEST_F(CallTest, TellsFormsThatWrite) {
  EXPECT_TRUE(Of("call aten.relu_.default(%a)").IsInPlace(Op::kRelu));
  EXPECT_FALSE(Of("call aten.relu_.default(%a)").Is(Op::kRelu));
  EXPECT_FALSE(Of("call aten.cat.out([%a], out=%b)").Is(Op::kCat));
  EXPECT_FALSE(Of("call aten.relu.out(%a, out=%b)").IsInPlace(Op::kRelu));
  EXPECT_TRUE(Of("call aten.__iand__.Tensor(%a, %b)").writes());
  EXPECT_FALSE(Of("call aten.__and__.Tensor(%a, %b)").writes());
  EXPECT_FALSE(Of("call aten.to.dtype_layout(%a)").writes());
}

TEST_F(CallTest, ReadsAnArgumentByPositionByAnyNameOrAsItsDefault) {
  for (const char* text : {"call aten.mm.default(%a, %b)", "call aten.mm.default(mat2=%b, self=%a)",
                           "call aten.matmul.default(%a, other=%b)"}) {
    EXPECT_EQ(Of(text).operand("other")->name(), "b") << text;
  }
  const Call slice = Of("call aten.slice.Tensor(self=%a, end=3)");
  EXPECT_EQ(slice["dim"], ir::Argument(0));
  EXPECT_TRUE(slice["start"].is_none());
  EXPECT_EQ(slice["end"], ir::Argument(3));
  EXPECT_EQ(Of("call aten.add.Tensor(%a, %b, alpha=2)")["alpha"], ir::Argument(2));
}

TEST_F(CallTest, CountsAxesFromTheFront) {
  const Call cat = Of("call aten.cat.default([%a], -2)");
  EXPECT_EQ(cat.Axis("dim", 3), 1);
  EXPECT_EQ(cat.Axis("dim", 1), std::nullopt);
}

TEST(NameOfTest, IsTheFirstSpelling) {
  EXPECT_EQ(NameOf(Op::kCat), "aten.cat.default");
  EXPECT_EQ(NameOf(Op::kMul), "aten.mul.Tensor");
}

}  // namespace
}  // namespace regraft::ops
