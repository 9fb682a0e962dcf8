// The manual's fusion: its one file, and its one row at the end of the table.

#include <vector>

#include "ATen/TensorOperators.h"
#include "ATen/ops/allclose.h"
#include "ATen/ops/linspace.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/planning/planning.h"
#include "regraft/graph/planning/table.h"
#include "regraft/graph/runtime/executor.h"
#include "tests/manual/fusion.inc"

namespace regraft {
namespace {

class SwishTest : public testing::Test {
 protected:
  SwishTest() {
    table_.insert(table_.end(), {
#include "tests/manual/fusion_row.inc"
                                });
  }

  // Plans `body`, which makes %y of %x, and checks its result. Gives the number of steps.
  size_t Steps(const std::string& body, const at::Tensor& expected, PlanOptions options = {}) {
    // These would take the same nodes.
    options.disabled_passes.insert(options.disabled_passes.end(),
                                   {"remove-writes", "fuse-regions"});
    const ir::Graph graph = ir::Parse("%x: float32[s0] = input " + body + " output(%y)");
    const Executor executor = Executor::Create(PlanGraph(graph, table_, {}, options).value(),
                                               std::make_shared<Module>(""), {}, table_)
                                  .value();
    EXPECT_TRUE(at::allclose(*executor.Run({x_.clone()}).value()[0].As<at::Tensor>(), expected));
    return executor.step_count();
  }

  const at::Tensor x_ = at::linspace(-4, 4, 9);
  const at::Tensor gate_ = x_.sigmoid();
  std::vector<Fusion> table_{Fusions().begin(), Fusions().end()};
};

const std::string kGate = "%g: float32[s0] = call aten.sigmoid.default(%x) ";

TEST_F(SwishTest, IsOneStepHoweverItIsSpelled) {
  EXPECT_EQ(Steps(kGate + "%y: float32[s0] = call aten.mul.Tensor(%x, %g)", x_ * gate_), 1);
  EXPECT_EQ(
      Steps(kGate + "%y: float32[s0] = call aten.multiply.Tensor(other=%x, self=%g)", x_ * gate_),
      1);
}

TEST_F(SwishTest, CanBeDisabledByItsName) {
  EXPECT_EQ(Steps(kGate + "%y: float32[s0] = call aten.mul.Tensor(%x, %g)", x_ * gate_,
                  {.disabled_passes = {"fuse-swish"}}),
            2);
}

TEST_F(SwishTest, LeavesAloneAGateThatIsSharedOrOutdated) {
  EXPECT_EQ(Steps(kGate + R"(%m: float32[s0] = call aten.mul.Tensor(%x, %g)
                             %y: float32[s0] = call aten.add.Tensor(%m, %g))",
                  x_ * gate_ + gate_),
            3);
  EXPECT_EQ(Steps(kGate + R"(%n: float32[s0] = call aten.neg_.default(%x)
                             %y: float32[s0] = call aten.mul.Tensor(%x, %g))",
                  -x_ * gate_),
            3);
}

TEST_F(SwishTest, SeesAWriteToTheResultOfAnother) {
  const at::Tensor first = x_ * gate_;
  EXPECT_EQ(Steps(kGate + R"(%a: float32[s0] = call aten.mul.Tensor(%x, %g)
                             %h: float32[s0] = call aten.sigmoid.default(%a)
                             %n: float32[s0] = call aten.neg_.default(%a)
                             %y: float32[s0] = call aten.mul.Tensor(%a, %h))",
                  -first * first.sigmoid()),
            4);
}

}  // namespace
}  // namespace regraft
