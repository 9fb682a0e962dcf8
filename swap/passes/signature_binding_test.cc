#include "regraft/swap/passes/signature_binding.h"

#include "regraft/graph/passes/testing.h"

namespace regraft::swap {
namespace {

// Binds module `m` as `result = m(operand)`, and inserts its call.
absl::Status Swap(ir::Graph& graph, std::string operand, std::string result,
                  std::string_view result_spec = "*") {
  const ir::Region region =
      ir::PartitionByModule(graph, [](const ir::ModuleCall& call) { return call.path == "m"; })[0];
  const ir::CallSignature signature{.operands = {{"x", {{}, {{operand}}}}},
                                    .result = {*ir::ParseTreeSpec(result_spec), {{result}}}};
  const absl::StatusOr<Binding> binding =
      BindBySignature(graph, region, signature, ir::AliasAnalysis(graph, ir::TestEffects));
  if (binding.ok()) InsertModuleCall(graph, region.call, *binding);
  return binding.status();
}

// The module reads a size and a cached tensor that leak from elsewhere.
constexpr std::string_view kGraph = R"(
  %x: float32[s, 2] = input
  %other: float32[s, 2] = input
  %n: int = call aten.sym_size.int(%other, 0)
  %cached: float32[s, 2] = call f(%x)
  %a: float32[s, 2] = call g(%cached, %n) in (m: M)
  %b: float32[s, 2] = call h(%a) in (m: M)
  output(%b))";

TEST(SignatureBindingTest, SwapsARegionThatIsNotClosed) {
  ir::Graph graph = ir::Parse(kGraph);
  ABSL_ASSERT_OK(Swap(graph, "x", "b"));
  const ir::Node& flatten = graph.output_node().Operands()[0]->producer();
  EXPECT_EQ(Print(flatten.Operands()[0]->producer()), "%result = call_module m(x=%x) in (m: M)");
  ABSL_EXPECT_OK(Verify(graph));
}

TEST(SignatureBindingTest, RefusesAStaleSignature) {
  ir::Graph graph = ir::Parse(kGraph);
  EXPECT_THAT(Swap(graph, "gone", "b"), Refuses("there is no %gone"));
  EXPECT_THAT(Swap(graph, "other", "b"), Refuses("the results depend on %x"));
  EXPECT_THAT(Swap(graph, "a", "b"), Refuses("%a is computed inside"));
  EXPECT_THAT(Swap(graph, "x", "cached"), Refuses("no result is computed inside"));
  EXPECT_THAT(Swap(graph, "x", "b", "KeyedTensor[f][3](*)"), Refuses("wrong type"));
  ir::ExpectGraph(graph, kGraph);
}

TEST(SignatureBindingTest, RefusesAModuleThatWritesToItsArgument) {
  ir::Graph graph = ir::Parse(R"(
    %x: float32[2] = input
    %a: float32[2] = call write(%x) in (m: M)
    output(%a))");
  EXPECT_THAT(Swap(graph, "x", "a"), Refuses("writes to one of its arguments"));
}

}  // namespace
}  // namespace regraft::swap
