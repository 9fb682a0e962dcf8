// Planned graphs give what ATen gives.

#include "regraft/graph/runtime/planning.h"

#include "ATen/ATen.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/ir/testing.h"
#include "regraft/graph/runtime/executor.h"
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

  absl::StatusOr<Executor> Plan(std::string_view text, const PlanOptions& options = {}) {
    ABSL_ASSIGN_OR_RETURN(const ir::Graph planned, PlanGraph(ir::Parse(text), {}, options));
    return Executor::Create(planned, root_, {});
  }

  static void ExpectResult(const Executor& executor, Value::List inputs,
                           const at::Tensor& expected) {
    const at::Tensor actual = *executor.Run(std::move(inputs)).value()[0].As<at::Tensor>();
    ASSERT_EQ(actual.sizes(), expected.sizes());
    EXPECT_TRUE(actual.allclose(expected, 1e-4, 1e-4));
  }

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
    const Executor executor = Plan(kLayers, {.disabled_passes = {pass}}).value();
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
  const Executor executor = Plan(kLayers, {.disabled_passes = {"chain-layers"}}).value();
  const Profile profile;
  for (int call = 0; call < 2; ++call)
    ABSL_ASSERT_OK(executor.Run({at::ones({1, 3}), at::ones({1, 300})}));
  EXPECT_THAT(profile.entries(),
              ElementsAre(Field(&Profile::Entry::node, StartsWith("regraft.layers")),
                          Field(&Profile::Entry::module_path, "head")));
}

TEST_F(PlanningTest, PairwiseDotsTakeAnyIndices) {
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
  EXPECT_THAT(Plan(kText), Refuses("index 7"));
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
