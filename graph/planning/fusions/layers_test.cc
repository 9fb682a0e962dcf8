#include "regraft/graph/planning/fusions/layers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "regraft/graph/planning/testing.h"

namespace regraft::ir {
namespace {

std::string WithWeights(std::string_view rest) {
  return R"(%x: float32[s0, 4] = input  %w: float32[4, 4] = attribute w  %b: float32[4] = attribute b
            )" +
         std::string(rest);
}

std::string Layer(std::string_view result, std::string_view input, std::string_view rest) {
  return absl::StrCat(result, " = call regraft.layers(inputs=[", input, "], ", rest, ") ");
}

constexpr char kPlain[] = "weights=[%w], biases=[%b], transposed=[false], relu=[false]";

TEST(FuseLinearTest, FusesEverySpellingOfALayer) {
  const std::pair<std::string, std::string> cases[] = {
      {"%y = call aten.linear.default(%x, %w, %b)", kPlain},
      {"%y = call aten.addmm.default(%b, %x, %w)",
       "weights=[%w], biases=[%b], transposed=[true], relu=[false]"},
      {"%h = call aten.matmul.default(%x, %w)  %y = call aten.relu_.default(%h)",
       "weights=[%w], biases=[none], transposed=[true], relu=[true]"},
  };
  for (const auto& [traced, fused] : cases) {
    ExpectRewrite(Planned(FuseLinear), WithWeights(traced + " output(%y)"),
                  WithWeights(Layer("%y.1", "%x", fused) + "output(%y.1)"));
  }
}

TEST(FuseLinearTest, LeavesAReluWhoseInputIsAlsoRead) {
  ExpectRewrite(
      Planned(FuseLinear),
      WithWeights("%h = call aten.linear.default(%x, %w, %b)  %y = call aten.relu.default(%h) "
                  "output(%y, %h)"),
      WithWeights(Layer("%h.1", "%x", kPlain) +
                  "%y = call aten.relu.default(%h.1) output(%y, %h.1)"));
}

TEST(FuseLinearTest, LeavesOtherProducts) {
  for (const char* traced : {
           "%y = call aten.linear.default(%x, %x)",
           "%y = call aten.addmm.default(%x, %x, %w)",
           "%y = call aten.addmm.default(%w, %x, %w)",
           "%y = call aten.addmm.default(%b, %x, %w, alpha=2)",
           "%v: float64[4, 4] = attribute v  %y = call aten.linear.default(%x, %v)",
           "%v: float32[1] = attribute v  %y = call aten.linear.default(%x, %w, %v)",
           "%v: float32[100000, 4] = attribute v  %y = call aten.linear.default(%x, %v)",
       }) {
    ExpectUnchanged(Planned(FuseLinear), WithWeights(traced) + " output(%y)");
  }
}

// A layer is packed with a line for its bias, and with its outputs rounded up to 16.
TEST(FuseLinearTest, StopsCopyingAWeightAtAGibibyte) {
  for (const char* sizes : {"2047, 2048", "262143, 1"}) {
    std::string text =
        absl::StrCat("%x: float32[s0, ?] = input  %w: float32[", sizes, "] = attribute w ");
    for (int i = 0; i < 70; ++i) {
      absl::StrAppend(&text, "%y", i, " = call aten.mm.default(%x, %w) ");
    }
    Graph graph = Parse(text + "output()");
    ASSERT_TRUE(Planned(FuseLinear)(graph));
    EXPECT_EQ(std::ranges::count(graph.Nodes(), "regraft.layers", &Node::target), 64) << sizes;
  }
}

TEST(ChainLayersTest, JoinsLayersInOrder) {
  const std::string first =
      Layer("%h", "%x", "weights=[%w], biases=[none], transposed=[true], relu=[true]");
  ExpectRewrite(Planned(ChainLayers), WithWeights(first + Layer("%y", "%h", kPlain) + "output(%y)"),
                WithWeights(Layer("%y", "%x",
                                  "weights=[%w, %w], biases=[none, %b], transposed=[true, false], "
                                  "relu=[true, false]") +
                            "output(%y)"));
}

TEST(ChainLayersTest, LeavesThemIfTheMiddleIsReadOrTheInputChanges) {
  const std::string first = WithWeights(Layer("%h", "%x", kPlain));
  ExpectUnchanged(Planned(ChainLayers), first + Layer("%y", "%h", kPlain) + "output(%y, %h)");
  ExpectUnchanged(Planned(ChainLayers),
                  first + "%z = call write(%x) " + Layer("%y", "%h", kPlain) + "output(%y)");
}

TEST(ChainLayersTest, JoinsAllThatFollowsALayerWhichMustStay) {
  const auto with_relu = [](std::string_view result, std::string_view input) {
    return Layer(result, input, "weights=[%w], biases=[none], transposed=[false], relu=[true]");
  };
  const std::string first = WithWeights(Layer("%h", "%x", kPlain)) + "%z = call write(%x) ";
  ExpectRewrite(Planned(ChainLayers),
                first + with_relu("%i", "%h") + with_relu("%j", "%i") + Layer("%y", "%j", kPlain) +
                    "output(%y)",
                first +
                    Layer("%y", "%h",
                          "weights=[%w, %w, %w], biases=[none, none, %b], "
                          "transposed=[false, false, false], relu=[true, true, false]") +
                    "output(%y)");
}

}  // namespace
}  // namespace regraft::ir
