#include "regraft/graph/ir/size_expr.h"

#include <string>

#include "gmock/gmock.h"
#include "regraft/graph/ir/size_parser.h"

namespace regraft::ir {
namespace {

std::string Normal(std::string_view text) { return ParseSizeExpr(text).value().ToString(); }

// With a = 7 and b = -2.
std::optional<int64_t> Evaluate(std::string_view text) {
  return ParseSizeExpr(text).value().Evaluate([](std::string_view name) -> std::optional<int64_t> {
    if (name == "a") return 7;
    if (name == "b") return -2;
    return std::nullopt;
  });
}

TEST(SizeExprTest, ReadsSympy) {
  EXPECT_EQ(Normal("Add(Mul(Integer(3), Symbol('s5', positive=True, integer=True)), Integer(-1))"),
            "3*s5 + -1");
  EXPECT_EQ(Normal("Max(Integer(1), Add(Symbol('u0'), Symbol('u1')))"), "max(1, u0 + u1)");
  EXPECT_EQ(Normal("CeilToInt(IntTrueDiv(Symbol('s0'), Integer(2)))"), "?");
}

TEST(SizeExprTest, KeepsLinearExpressionsLinear) {
  EXPECT_EQ(Normal("((-1) + (3*s + 1)) // 3"), "s");
  EXPECT_EQ(Normal("(6*s) % 3"), "0");
  EXPECT_EQ(Normal("3*s == 3*((3*s) // 3)"), "1");
  EXPECT_EQ(Normal("s - s"), "0");
  EXPECT_EQ(Normal("(2*s) // 3"), "(2*s) // 3");
}

TEST(SizeExprTest, EvaluatesAsPythonDoes) {
  EXPECT_EQ(Evaluate("a // b"), -4);
  EXPECT_EQ(Evaluate("a % b"), -1);
  EXPECT_EQ(Evaluate("-a % 3"), 2);
  EXPECT_EQ(Evaluate("a - b - 1"), 8);
  EXPECT_EQ(Evaluate("1 + a * b // 3"), -4);
  EXPECT_EQ(Evaluate("a + 1 > b and b >= -2"), 1);
  EXPECT_EQ(Evaluate("a < b or torch.sym_max(a, b) != 7"), 0);
}

TEST(SizeExprTest, HasNoValueWherePythonHasNone) {
  EXPECT_EQ(Evaluate("a + c"), std::nullopt);
  EXPECT_EQ(Evaluate("a // (b + 2)"), std::nullopt);
  EXPECT_EQ(Evaluate("a * 9223372036854775807"), std::nullopt);
}

TEST(SizeExprTest, PrintsWhatItReadsBack) {
  for (const char* text : {"(a + 1)*b", "a // (b // c)", "-2*a + -3", "a - b", "min(a, b) <= 8"}) {
    EXPECT_EQ(ParseSizeExpr(Normal(text)).value(), ParseSizeExpr(text).value()) << text;
  }
}

TEST(SizeExprTest, RefusesMalformedText) {
  for (const std::string& text : std::vector<std::string>{"", "a +", "(a", "a b", "1.5", "a ** 2",
                                                          std::string(100000, '(')}) {
    EXPECT_FALSE(ParseSizeExpr(text).ok()) << text.substr(0, 9);
  }
}

}  // namespace
}  // namespace regraft::ir
