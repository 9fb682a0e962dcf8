#include "regraft/swap/lowering/padding_plan.h"

#include "absl/strings/str_cat.h"
#include "regraft/graph/passes/testing.h"

namespace regraft::swap {
namespace {

using batch::Flow;

// A graph that was exported for a batch of 4, with `body` making %y of the square input %x.
absl::StatusOr<PaddingPlan> Plan(std::string_view body) {
  const ir::Graph graph = ir::Parse(absl::StrCat(
      "%x: float32[4, 4] = input  %w: float32[4, 4] = attribute w ", body, " output(%y)"));
  const ir::Interface interface{.inputs = ir::ParseTreeSpec(R"(dict["x"](*))").value(),
                                .fixed_batch = 4};
  return PlanPadding(graph, interface, ir::TestEffects, {});
}

TEST(PaddingPlanTest, FollowsTheBatchAxis) {
  const std::pair<std::string, Flow> cases[] = {
      {"%y: float32[4, 4] = call aten.softmax.int(self=%x, dim=1)", Flow::Samples(0)},
      {"%y: float32[4, 4] = call aten.mm.default(self=%x, mat2=%w)", Flow::Samples(0)},
      {"%y: float32[4, 4] = call aten.t.default(self=%x)", Flow::Samples(1)},
      {"%y: float32[16] = call aten.view.default(self=%x, size=[16])",
       {.kind = Flow::Kind::kSamples, .inner = 4}},
      {"%y: float32[8, 4] = call aten.cat.default(tensors=[%x, %x])",
       {.kind = Flow::Kind::kSamples, .outer = 2}},
  };
  for (const auto& [body, flow] : cases) {
    const absl::StatusOr<PaddingPlan> plan = Plan(body);
    ABSL_ASSERT_OK(plan) << body;
    EXPECT_TRUE(plan->outputs[0].SameLayout(flow)) << body;
  }
}

TEST(PaddingPlanTest, NamesTheOperatorThatMayMixSamples) {
  const std::pair<std::string, std::string> cases[] = {
      {"aten.softmax.int", "(self=%x, dim=0)"},
      {"aten.cumsum.default", "(self=%x, dim=-2)"},
      {"aten.flip.default", "(self=%x, dims=[0])"},
      {"aten.mm.default", "(self=%w, mat2=%x)"},
      {"aten.mm.default", "(self=%x, mat2=%x)"},
      {"aten.add.Tensor", "(self=%x, other=%w)"},
      {"aten.batch_norm.default", "(input=%x, training=true)"},
      {"shop.discount.default", "(self=%x)"},
  };
  for (const auto& [op, arguments] : cases) {
    EXPECT_THAT(Plan(absl::StrCat("%y: float32[4, 4] = call ", op, arguments)), Refuses(op))
        << arguments;
  }
  EXPECT_THAT(Plan("%t: float32[4, 4] = call aten.t.default(self=%x) "
                   "%y: float32[4, 4] = call aten.mul.Tensor(self=%x, other=%t)"),
              Refuses("pairs samples"));
}

TEST(PaddingPlanTest, ForgetsWhatEachWriteMayChange) {
  const auto plan = [](std::string_view second_write) {
    return Plan(absl::StrCat(R"(
        %z: float32[4, 4] = call aten.zeros.default(size=[4, 4])
        %a: float32[4, 4] = call write(%z)
        %v: float32[4, 4] = call aten.zeros.default(size=[4, 4])
        %sharing = unflatten list(*, *) (%z, %v))",
                             second_write,
                             " %y: float32[4, 4] = call aten.add.Tensor(self=%x, other=%v)"));
  };
  ABSL_EXPECT_OK(plan(""));
  EXPECT_THAT(plan(" %b: float32[4, 4] = call write(%z, %w)"), Refuses("not the batch"));
}

}  // namespace
}  // namespace regraft::swap
