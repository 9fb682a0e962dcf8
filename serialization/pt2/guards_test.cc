#include "regraft/serialization/pt2/guards.h"

#include <map>

#include "regraft/graph/ir/testing.h"
#include "regraft/serialization/pt2/module_stack.h"

namespace regraft::pt2 {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

// `forward(batch, args_0)`, with `batch = {"a'b": dense, "ids": KJT of three keys}`.
class GuardsTest : public testing::Test {
 protected:
  std::vector<std::string> Add(std::vector<std::string> code,
                               std::vector<SymbolRange> ranges = {}) {
    const ir::Graph graph = ir::Parse(R"(
      %dense: float32[rows, 5] = input
      %values: int64[ids] = input
      %lengths: int32[bags] = input
      %extra: float32[other] = input )" +
                                      body_ + " output()");
    std::vector<ir::Type> types;
    for (const ir::Value* input : graph.Inputs()) types.push_back(input->type());
    interface_ = {*ir::ParseTreeSpec(R"(dict[batch, args_0](
        dict["a'b", ids](*, KeyedJaggedTensor[f, g, h](*, none, *, none, none, none)), *))")};
    return AddGuards(code, ranges, graph, types, interface_);
  }

  // As in the runtime, a guard that divides by 0 does not fail.
  bool Allows(std::map<std::string, int64_t, std::less<>> sizes) const {
    return std::ranges::all_of(interface_.guards, [&](const ir::SizeExpr& guard) {
      return guard.Evaluate([&](std::string_view symbol) { return sizes.find(symbol)->second; }) !=
             0;
    });
  }

  const std::string batch_ = "(L['batch']['ids']._lengths.size()[0] // 3)";
  const std::string rows_ = "L['flat_args'][0].size()[0]";
  const std::string other_ = "L['args'][0].size()[0]";
  std::string body_;
  ir::Interface interface_;
};

TEST_F(GuardsTest, KeepsEqualitiesEvenForSizesOfOne) {
  EXPECT_THAT(Add({batch_ + R"( == L['batch']["a'b"].size()[0])",
                   "L['flat_args'][0].size()[0] == L['args'][0].size()[0]"}),
              IsEmpty());
  EXPECT_TRUE(Allows({{"bags", 3}, {"rows", 1}, {"other", 1}}));
  EXPECT_FALSE(Allows({{"bags", 6}, {"rows", 1}, {"other", 1}}));
  EXPECT_FALSE(Allows({{"bags", 6}, {"rows", 2}, {"other", 1}}));
  EXPECT_EQ(interface_.fixed_batch, std::nullopt);
}

TEST_F(GuardsTest, ForgivesOnlyWhatRulesOutZeroOrOne) {
  Add({batch_ + " != 1", "4*" + batch_ + " >= 2", "(1 % " + batch_ + ") != 0", batch_ + " != 5"},
      {{"bags", 6, 24}, {"ids", 2, std::nullopt}, {"rows", 3, std::nullopt}});
  EXPECT_TRUE(Allows({{"bags", 3}, {"ids", 0}, {"rows", 3}}));
  EXPECT_FALSE(Allows({{"bags", 15}, {"ids", 0}, {"rows", 3}}));
  EXPECT_FALSE(Allows({{"bags", 27}, {"ids", 0}, {"rows", 3}}));
  EXPECT_FALSE(Allows({{"bags", 3}, {"ids", 0}, {"rows", 1}}));
}

TEST_F(GuardsTest, ForgivesASizeThatIsAnExpression) {
  body_ = "%y: float32[other - 1, 4] = call aten.diff.default(%extra)";
  Add({"((-1) + " + other_ + ") != 1", "4 < (-4) + 4*" + other_,
       "(4 % ((-4) + 4*" + other_ + ")) != 0"},
      {{"other", 3, std::nullopt}});
  for (const int other : {0, 1, 2, 3}) EXPECT_TRUE(Allows({{"other", other}})) << other;
}

TEST_F(GuardsTest, ForgivesAQuotientOfTwoInputs) {
  body_ = "%y: float32[rows, other // rows - 1] = call f(%extra)";
  const std::string steps = "(" + other_ + " // " + rows_ + ")";
  Add({"(" + other_ + " % " + rows_ + ") == 0",
       "(8*" + rows_ + "*((-1) + " + steps + ")) != ((-8) + 8*" + steps + ")"},
      {{"other", 6, std::nullopt}});
  EXPECT_TRUE(Allows({{"rows", 1}, {"other", 5}}));
  EXPECT_FALSE(Allows({{"rows", 2}, {"other", 5}}));
}

TEST_F(GuardsTest, LetsOneUserStandBesideAnyNumberOfCandidates) {
  for (const char* pin : {" == 1", " < 2"}) {
    Add({batch_ + pin, batch_ + " != " + rows_, "(" + rows_ + "*" + batch_ + ") == " + rows_});
    EXPECT_TRUE(Allows({{"bags", 3}, {"rows", 1}}));
    EXPECT_TRUE(Allows({{"bags", 3}, {"rows", 9}}));
    EXPECT_FALSE(Allows({{"bags", 6}, {"rows", 9}}));
  }
}

TEST_F(GuardsTest, DropsWhatOnlySaysThatAViewChangesASize) {
  const auto allows_equal_sizes = [&](const std::string& factor, const std::string& call) {
    body_ = "%x: float32[7, rows, 5] = call f(%dense)  %y: float32" + call;
    Add({"(" + factor + rows_ + ") != (" + factor + other_ + ")"});
    return Allows({{"rows", 4}, {"other", 4}});
  };
  EXPECT_TRUE(allows_equal_sizes("5*", "[7, other, 5] = call aten.slice.Tensor(%x)"));
  EXPECT_TRUE(allows_equal_sizes("", "[7, other, ?] = call aten.reshape.default(%x)"));
  // Tracing would have compared strides, so these are the model's own.
  EXPECT_FALSE(allows_equal_sizes("", "[7, other, 5] = call aten.slice.Tensor(%x)"));
  EXPECT_FALSE(allows_equal_sizes("5*", "[other, 5] = call aten.slice.Tensor(%dense)"));
  EXPECT_FALSE(allows_equal_sizes("", "[7, other, 5] = call aten.gather.default(%x)"));
}

TEST_F(GuardsTest, KeepsBranchesEvenForSizesOfOne) {
  body_ = R"(%tail: float32[rows - 4, 5] = call aten.slice.Tensor(%dense)
             %head: float32[2, 5] = call aten.slice.Tensor(%dense)
             %padding: float32[10 + -1*rows] = call aten.zeros.default())";
  const std::pair<std::string, int> cases[] = {
      {rows_ + " > 4", 4},
      {rows_ + " > 4", 1},
      {"(" + rows_ + " % 2) == 0", 1},
      {"(" + rows_ + " % 2) != 0", 2},
      {"(" + rows_ + " // 4) > 1", 4},
      {rows_ + " != " + other_, 1},
      {rows_ + " < " + other_, 1},
      {rows_ + " + " + other_ + " > 4", 2},
      {"10 + (-1)*" + rows_ + " > 0", 12},
      {rows_ + "*" + other_ + " <= 1000", 1001},
      {"bool(" + rows_ + " != 1)", 1},
  };
  for (const auto& [guard, rows] : cases) {
    EXPECT_THAT(Add({guard}), IsEmpty());
    EXPECT_FALSE(Allows({{"rows", rows}, {"other", 1}})) << guard;
  }
  Add({}, {{"rows", 6, std::nullopt}});
  EXPECT_TRUE(Allows({{"rows", 4}}));
  EXPECT_FALSE(Allows({{"rows", 3}}));
}

TEST_F(GuardsTest, FindsABatchThatOnlyAGuardFixes) {
  Add({batch_ + " == 4"});
  EXPECT_EQ(interface_.fixed_batch, 4);
  Add({"18 == L['flat_args'][3].size()[0]"});
  EXPECT_EQ(interface_.fixed_batch, 6);
}

TEST_F(GuardsTest, ReportsWhatItCannotRead) {
  EXPECT_THAT(Add({"math.sqrt(L['args'][0].size()[0]) < 3", "L['args'][0].stride()[0] == 1"}),
              ElementsAre("math.sqrt(L['args'][0].size()[0]) < 3"));
  EXPECT_THAT(interface_.guards, IsEmpty());
}

TEST(ModuleStackTest, ReadsCallNumbersAndPathsWithCommas) {
  EXPECT_THAT(
      ParseModuleStack("L__self__,,m.Net;L__self__l.slice(0, 2)@1,l.slice(0, 2),nn.List"),
      ElementsAre(ir::ModuleCall{"", "m.Net"}, ir::ModuleCall{"l.slice(0, 2)", "nn.List", 1}));
}

}  // namespace
}  // namespace regraft::pt2
