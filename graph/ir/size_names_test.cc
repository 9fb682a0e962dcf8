#include "regraft/graph/ir/size_names.h"

#include "regraft/graph/ir/size_parser.h"
#include "regraft/graph/ir/testing.h"

namespace regraft::ir {
namespace {

SizeExpr Size(std::string_view text) { return ParseSizeExpr(text).value(); }

class SizeNamesTest : public testing::Test {
 protected:
  std::string Need(std::string_view condition) const { return names_.Need(Size(condition)); }

  const SizeNames names_{
      Parse(R"(
        %x: float32[s0, s1] = input
        %pairs: float32[2*s2 + 1] = input
        %cells: int32[s3] = input
        %k: int[s4] = input
        output())"),
      *ParseTreeSpec("dict[x, more, k](*, dict[list, grid](list(*), Grid(*)), *)"),
      [](const TreeSpec&, absl::Span<const Type> leaves) {
        return std::vector<NamedSize>{
            {SizeExpr::Apply(SizeExpr::Op::kFloorDiv, {leaves[0].sizes[0], 3}), "the rows of"}};
      }};
};

TEST_F(SizeNamesTest, NamesInputsByTheirPaths) {
  EXPECT_EQ(Need("s3 // 3 == s0"), "the rows of 'more.grid' to equal dimension 0 of 'x'");
  EXPECT_EQ(Need("2*s2 + 1 != s4"), "dimension 0 of 'more.list[0]' to differ from 'k'");
  EXPECT_EQ(names_.Input(2), "'more.grid'");
}

TEST_F(SizeNamesTest, PutsTheSizeFirst) {
  EXPECT_EQ(Need("s1 >= 3"), "dimension 1 of 'x' to be at least 3");
  EXPECT_EQ(Need("s1 > 3 or s4 < 0"),
            "dimension 1 of 'x' to be more than 3, or 'k' to be less than 0");
}

TEST_F(SizeNamesTest, SpellsOutArithmetic) {
  EXPECT_EQ(Need("(2*s4 - 1) % s1 == 0"),
            "(2 times 'k' minus 1) modulo dimension 1 of 'x' to equal 0");
  EXPECT_EQ(Need("min(s4, 5) <= s2"),
            "the least of 'k' and 5 to be at most ((dimension 0 of 'more.list[0]' minus 1) "
            "divided by 2)");
}

TEST_F(SizeNamesTest, HasNoNameForWhatDependsOnData) {
  EXPECT_EQ(names_.Name(Size("s4 + 1")), "'k' plus 1");
  EXPECT_EQ(names_.Name(Size("s4 + u0")), std::nullopt);
  EXPECT_EQ(names_.Name({}), std::nullopt);
}

}  // namespace
}  // namespace regraft::ir
