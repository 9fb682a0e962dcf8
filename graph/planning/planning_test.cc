// Planned graphs give what ATen gives.

#include "regraft/graph/planning/planning.h"

#include "ATen/ATen.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/planning/table.h"
#include "regraft/graph/runtime/executor.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/graph/runtime/profile.h"
#include "regraft/graph/runtime/testing.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::StartsWith;

class PlanningTest : public testing::Test {
 protected:
  at::Tensor Weight(std::string_view name, at::Tensor weight) {
    root_->SetBuffer(name, weight);
    return weight;
  }

  absl::StatusOr<Executor> Plan(std::string_view text, PlanOptions options = {}) {
    if (!makes_regions_) options.disabled_passes.emplace_back("fuse-regions");
    ABSL_ASSIGN_OR_RETURN(const ir::Graph planned,
                          PlanGraph(ir::Parse(text), Fusions(), {}, options));
    return Executor::Create(planned, root_, {}, Fusions());
  }

  static void ExpectResult(const Executor& executor, Value::List inputs,
                           const at::Tensor& expected) {
    const at::Tensor actual = *executor.Run(std::move(inputs)).value()[0].As<at::Tensor>();
    ASSERT_EQ(actual.sizes(), expected.sizes());
    EXPECT_TRUE(actual.allclose(expected, 1e-4, 1e-4));
  }

  bool makes_regions_ = false;  // They would take what the later passes are tested on.
  const ModulePtr root_ = std::make_shared<Module>("");
};

constexpr char kLayers[] = R"(
    %a: float32[s0, 3] = input  %b: float32[s0, 300] = input
    %w: float32[40, 303] = attribute w  %c: float32[40] = attribute c  %v: float32[5, 40] = attribute v
    %x: float32[s0, 303] = call aten.cat.default([%a, %b], dim=-1)
    %h: float32[s0, 40] = call aten.linear.default(%x, %w, %c)
    %r: float32[s0, 40] = call aten.relu_.default(%h)
    %t: float32[40, 5] = call aten.t.default(%v)
    %y: float32[s0, 5] = call aten.matmul.default(%r, %t) in (head: Linear)
    output(%y))";

class LayersTest : public PlanningTest {
 protected:
  at::Tensor Eager(const at::Tensor& a, const at::Tensor& b) const {
    return at::linear(at::cat({a, b}, -1), w_, c_).relu().matmul(v_.t());
  }

  const at::Tensor w_ = Weight("w", at::randn({40, 303}) / 10);
  const at::Tensor c_ = Weight("c", at::randn({80}).slice(0, 0, 80, 2));
  const at::Tensor v_ = Weight("v", at::randn({5, 40}));
};

TEST_F(LayersTest, BecomeOneStepForAnyBatchAndStrides) {
  const Executor executor = Plan(kLayers).value();
  EXPECT_EQ(executor.step_count(), 1);
  for (const int64_t batch : {0, 1, 7, 1000}) {
    for (const at::Tensor& b :
         {at::randn({batch, 300}), at::randn({300, batch}).t(),
          at::randn({batch, 400}).narrow(1, 7, 300), at::randn({1, 300}).expand({batch, 300})}) {
      const at::Tensor a = at::randn({batch, 3});
      ExpectResult(executor, {a, b}, Eager(a, b));
    }
  }
}

TEST_F(LayersTest, RunOnceForSamplesThatAreAllEqual) {
  const Executor executor = Plan(kLayers).value();
  const at::Tensor a = at::randn({1, 3}).repeat({5, 1}), b = at::randn({1, 300}).expand({5, 300});
  const auto is_shared = [&] {
    ExpectResult(executor, {a, b}, Eager(a, b));
    Profile profile;
    const at::Tensor result =
        *executor.Run({a, b}, CallContext({.profile = &profile})).value()[0].As<at::Tensor>();
    EXPECT_TRUE(result.is_contiguous());
    return profile.entries()[0].node == "regraft.shared %a %b";
  };
  EXPECT_TRUE(is_shared());
  a[4][2].add_(1);
  EXPECT_FALSE(is_shared());
}

// Where the processor has no bfloat16, the kernel emulates it.
TEST_F(LayersTest, TakeOtherPrecisionsInAndOutOfRegions) {
  const at::Tensor a = at::randn({9, 3}), b = at::randn({9, 300});
  for (const bool makes_regions : {false, true}) {
    makes_regions_ = makes_regions;
    for (const auto& [precision, most] :
         {std::pair(Precision::kBFloat16, 0.006), {Precision::kInt8, 0.03}}) {
      const Executor executor = Plan(kLayers, {.dense = {precision}}).value();
      const at::Tensor actual = *executor.Run({a, b}).value()[0].As<at::Tensor>();
      const auto error = ((actual - Eager(a, b)).norm() / Eager(a, b).norm()).item<double>();
      EXPECT_THAT(error, testing::AllOf(testing::Gt(most / 20), testing::Lt(most)));
    }
  }
}

TEST_F(LayersTest, TakeFurtherAxes) {
  const Executor executor = Plan(absl::StrReplaceAll(kLayers, {{"[s0,", "[s0, 2,"}})).value();
  const at::Tensor a = at::randn({2, 9, 3}).transpose(0, 1);
  const at::Tensor b = at::randn({9, 2, 300});
  ExpectResult(executor, {a, b}, Eager(a, b));
}

TEST_F(LayersTest, GiveTheSameWithoutAnyOnePass) {
  const at::Tensor a = at::randn({4, 3});
  const at::Tensor b = at::randn({4, 300});
  for (const char* pass :
       {"fold-constants", "fuse-linear", "chain-layers", "read-joins-in-place"}) {
    const Executor executor = Plan(kLayers, {.disabled_passes = {pass, "share-work"}}).value();
    EXPECT_GT(executor.step_count(), 1) << pass;
    ExpectResult(executor, {a, b}, Eager(a, b));
  }
}

TEST_F(LayersTest, RefuseTensorsThatBelieTheirTypes) {
  const Executor executor = Plan(kLayers).value();
  for (const at::Tensor& b : {at::randn({3, 300}), at::randn({4, 299}), at::randn({1200}),
                              at::randn({4, 300}, at::kDouble)}) {
    EXPECT_THAT(executor.Run({at::randn({4, 3}), b}), Refuses("does not fit"));
  }
  Weight("v", at::randn({5, 41}));
  EXPECT_THAT(Plan(kLayers), Refuses("does not fit"));
}

TEST_F(LayersTest, AreProfiledByNodeAndModule) {
  const Executor executor =
      Plan(kLayers, {.disabled_passes = {"chain-layers", "share-work"}}).value();
  Profile profile;
  const CallContext context({.profile = &profile});
  for (int call = 0; call < 2; ++call) {
    ABSL_ASSERT_OK(executor.Run({at::ones({1, 3}), at::ones({1, 300})}, context));
  }
  EXPECT_THAT(profile.entries(),
              ElementsAre(Field(&Profile::Entry::node, StartsWith("regraft.layers")),
                          Field(&Profile::Entry::module_path, "head")));
}

TEST_F(LayersTest, AsARegionTakeAnyBatchAndStrides) {
  makes_regions_ = true;
  const Executor executor = Plan(kLayers).value();
  EXPECT_EQ(executor.step_count(), 1);
  for (const int64_t batch : {0, 1, 7, 1000}) {
    for (const at::Tensor& b :
         {at::randn({300, batch}).t(), at::randn({1, 300}).expand({batch, 300})}) {
      const at::Tensor a = at::randn({batch, 3});
      ExpectResult(executor, {a, b}, Eager(a, b));
    }
  }
  EXPECT_THAT(executor.Run({at::randn({4, 3}), at::randn({3, 300})}),
              Refuses("aten.cat.default (%x)"));
}

TEST_F(LayersTest, AsARegionAreProfiledKernelByKernel) {
  makes_regions_ = true;
  const Executor executor = Plan(kLayers).value();
  Profile profile;
  ABSL_ASSERT_OK(
      executor.Run({at::ones({1, 3}), at::ones({1, 300})}, CallContext({.profile = &profile})));
  EXPECT_THAT(profile.entries(), testing::Contains(Field(&Profile::Entry::node,
                                                         "regraft.layer (%y) in module 'head'")));
}

class PairwiseDotsTest : public PlanningTest, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(InARegionOrNot, PairwiseDotsTest, testing::Bool());

TEST_P(PairwiseDotsTest, TakeAnyIndices) {
  makes_regions_ = GetParam();
  constexpr char kText[] = R"(
      %a: float32[s0, 1, 20] = input  %b: float32[s0, 6, 20] = input
      %i: int64[5] = attribute i  %j: int32[5] = attribute j
      %x: float32[s0, 7, 20] = call aten.cat.default([%a, %b], dim=1)
      %t: float32[s0, 20, 7] = call aten.transpose.int(%x, 1, 2)
      %g: float32[s0, 7, 7] = call aten.bmm.default(%x, %t)
      %y: float32[s0, 5] = call aten.index.Tensor(%g, [none, %i, %j])
      output(%y))";
  const at::Tensor i = Weight("i", at::tensor({0, 6, -1, 3, 0}, at::kLong));
  const at::Tensor j = Weight("j", at::tensor({1, 0, -7, 3, 1}, at::kInt));
  const Executor executor = Plan(kText).value();
  EXPECT_EQ(executor.step_count(), 1);
  for (const int64_t batch : {0, 1, 9}) {
    const at::Tensor a = at::randn({20, 1, batch}).transpose(0, 2);
    const at::Tensor b = at::randn({6, batch, 20}).transpose(0, 1);
    const at::Tensor x = at::cat({a, b}, 1);
    ExpectResult(executor, {a, b}, x.bmm(x.mT()).index({at::indexing::Slice(), i, j}));
  }
  EXPECT_THAT(executor.Run({at::ones({2, 1, 20}), at::ones({2, 5, 20})}), Refuses("does not fit"));
  Weight("i", at::tensor({0, 7, 0, 0, 0}, at::kLong));
  const absl::StatusOr<Executor> damaged = Plan(kText);
  EXPECT_THAT(makes_regions_ ? damaged->Run({at::ones({2, 1, 20}), at::ones({2, 6, 20})}).status()
                             : damaged.status(),
              Refuses("index 7"));
}

std::string Subgraph(std::string_view results = "%y") {
  return absl::StrCat(R"({
      %x: float32[4, 4] = input  %w: float32[4, 4] = input
      %t: float32[4, 4] = call aten.t.default(%w)
      %y: float32[4, 4] = call aten.mm.default(%x, %t)
      output()",
                      results, ")}");
}

class SubgraphsTest : public PlanningTest {
 protected:
  static std::string Outer(const std::string& call) {
    return "%x: float32[4, 4] = input  %w: float32[4, 4] = attribute w  %y = call higher_order." +
           call + "  output(%y)";
  }

  static bool IsFused(const std::string& text, PlanOptions options = {}) {
    options.disabled_passes.emplace_back("fuse-regions");
    return absl::StrContains(ir::Print(PlanGraph(ir::Parse(text), Fusions(), {}, options).value()),
                             "regraft.layers");
  }

  const at::Tensor w_ = Weight("w", at::randn({4, 4}));
  const at::Tensor x_ = at::randn({4, 4});
};

TEST_F(SubgraphsTest, ABranchIsFusedUnlessThatIsDisabled) {
  const std::string text = Outer("cond(true, " + Subgraph() + ", " + Subgraph() + ", [%x, %w])");
  EXPECT_TRUE(IsFused(text));
  EXPECT_FALSE(IsFused(text, {.disabled_passes = {"plan-subgraphs"}}));
  EXPECT_FALSE(IsFused(text, {.disabled_passes = {"fuse-linear"}}));
  ExpectResult(Plan(text).value(), {x_}, x_.mm(w_.t()));
  makes_regions_ = true;
  ExpectResult(Plan(text).value(), {x_}, x_.mm(w_.t()));
}

TEST_F(SubgraphsTest, AWeightThatALoopChangesIsNoConstant) {
  const std::string kept = Outer("map_impl(" + Subgraph() + ", [%x], [%w])");
  EXPECT_TRUE(IsFused(kept));
  ExpectResult(Plan(kept).value(), {x_.expand({2, 4, 4})}, x_.mm(w_.t()).expand({2, 4, 4}));
  EXPECT_FALSE(IsFused(Outer("map_impl(" + Subgraph() + ", [%x, %w], [])")));
  EXPECT_FALSE(IsFused(Outer("scan(" + Subgraph("%y, %y") + ", [%x, %w], [], [])")));
}

TEST_F(SubgraphsTest, WhatCannotBeFoldedFailsOnlyTheCallsThatTakeItsBranch) {
  Weight("singular", at::zeros({4, 4}));
  const Executor executor = Plan(R"(
      %p: bool = input  %x: float32[4, 4] = input  %w: float32[4, 4] = attribute singular
      %y = call higher_order.cond(%p, {
        %x: float32[4, 4] = input  %w: float32[4, 4] = input
        %y: float32[4, 4] = call aten.linalg_inv.default(%w)
        output(%y)
      }, )" + Subgraph() + ", [%x, %w])  output(%y)")
                                .value();
  ExpectResult(executor, {false, x_}, at::zeros({4, 4}));
  EXPECT_THAT(executor.Run({true, x_}), Refuses("singular"));
}

TEST_F(SubgraphsTest, AutocastKeepsItsPrecision) {
  const std::string text =
      Outer(R"(wrap_with_autocast("cpu", "bfloat16", true, false, )" + Subgraph() + ", %x, %w)");
  EXPECT_EQ(Plan(text)->Run({x_}).value()[0].As<at::Tensor>()->scalar_type(), at::kBFloat16);
}

TEST_F(PlanningTest, KeepsOnlyTheConstantsThatACallReads) {
  const at::Tensor w = Weight("w", at::randn({100, 1000}));  // Two such fit the limit, not three.
  const MemoryLimit limit(1 << 20, "ask for less");
  const absl::StatusOr<Executor> executor = Plan(R"(
      %x: float32[100, 1000] = input  %w: float32[100, 1000] = attribute w
      %a: float32[100, 1000] = call aten.neg.default(%w)
      %b: float32[100, 1000] = call aten.abs.default(%a)
      %c: float32[100, 1000] = call aten.neg.default(%b)
      %y: float32[100, 1000] = call aten.add.Tensor(%x, %c)
      output(%y))");
  ABSL_ASSERT_OK(executor);
  const at::Tensor y = *executor->Run({w}).value()[0].As<at::Tensor>();
  EXPECT_FLOAT_EQ(y[7][9].item<float>(), w[7][9].item<float>() - std::abs(w[7][9].item<float>()));
}

TEST_F(LayersTest, LetGoOfTheWeightsThatTheyHavePacked) {
  const size_t before = v_.storage().use_count();
  const Executor executor = Plan(kLayers).value();
  EXPECT_EQ(v_.storage().use_count(), before);  // The folded `v.t()` would be one more.
}

TEST_F(PlanningTest, LaterPassesSeeTheEffectsOfAFusedOperator) {
  const auto make_in_place = [](ir::Graph& graph, Planning&) {
    ir::Node& neg = graph.Find("n")->producer();
    ReplaceWithFused(graph, neg, "regraft.neg_", neg.arguments());
    return true;
  };
  const auto bind = [](CallSite&) -> absl::StatusOr<Kernel> {
    return [](Operands operands, absl::Span<Value> outputs, const CallContext&) {
      outputs[0] = operands[0]->As<at::Tensor>()->neg_();
      return absl::OkStatus();
    };
  };
  std::vector<Fusion> table = {
      {"in-place", make_in_place, {"regraft.neg_", WritesFirstArgument, bind}}};
  table.insert(table.end(), Fusions().begin(), Fusions().end());
  const at::Tensor w = Weight("w", at::randn({3}));
  const ir::Graph graph = ir::Parse(R"(
      %w: float32[3] = attribute w
      %c: float32[3] = call aten.clone.default(%w)
      %n: float32[3] = call aten.neg.default(%c)
      %r: float32[3] = call aten.rand.default([3])
      %y: float32[3] = call aten.add.Tensor(%n, %r, alpha=0)
      output(%y))");
  const Executor executor =
      Executor::Create(PlanGraph(graph, table, {}, {}).value(), root_, {}, table).value();
  // A folded copy would change its sign on each call.
  for (int call = 0; call < 2; ++call) ExpectResult(executor, {}, -w);
}

TEST_F(PlanningTest, DrawsRandomNumbersAnewOnEveryCall) {
  const Executor executor = Plan(R"(
      %r: float32[64] = call aten.rand.default([64])
      %y: float32[64] = call aten.neg.default(%r)
      output(%y))")
                                .value();
  const auto draw = [&] { return *executor.Run({}).value()[0].As<at::Tensor>(); };
  EXPECT_FALSE(draw().equal(draw()));
}

TEST_F(PlanningTest, RefusesAGraphThatClaimsToBePlanned) {
  EXPECT_THAT(Plan("%y = call regraft.layers()  output(%y)"), Refuses("reserved"));
  EXPECT_THAT(Plan("%x = input  %y = call f(%x) with {regraft.at_load: true}  output(%y)"),
              Refuses("reserved"));
}

}  // namespace
}  // namespace regraft
