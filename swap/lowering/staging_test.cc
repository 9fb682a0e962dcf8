#include "regraft/swap/lowering/staging.h"

#include "ATen/ATen.h"
#include "regraft/sparse/tensor_testing.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft::swap {
namespace {

using batch::Flow;

using Kind = InputStaging::Kind;

const at::Tensor& TensorOf(const Value& value) { return *value.As<at::Tensor>(); }

class StagingTest : public testing::Test {
 protected:
  // Two samples of two keys, for a back end that takes three samples and six ids.
  const PaddingPlan plan_{
      .batch = 3,
      .inputs = {{"ids", Kind::kPartial, 2, 6},
                 {"lengths", Kind::kZeros, 2},
                 {"offsets", Kind::kOffsets, 2},
                 {"dense", Kind::kZeros}},
      .outputs = {Flow(), Flow::Lengths({.keys = 2}), Flow::Offsets({.keys = 2}), Flow::Samples()}};
  Value::List request_ = {at::tensor({7, 8, 9, 5}), at::tensor({1, 2, 0, 1}),
                          at::tensor({0, 1, 3, 3, 4}),
                          at::tensor({1.f, 2.f, 3.f, 4.f}).view({2, 2})};
};

TEST_F(StagingTest, FillsBuffersOfFixedShapeKeyByKey) {
  const StagedRequest staged = Stage(plan_, request_).value();
  EXPECT_EQ(staged.batch, 2);
  EXPECT_TRUE(TensorOf(staged.leaves[0]).is_same(TensorOf(request_[0])));
  EXPECT_THAT(TensorOf(staged.leaves[1]), TensorEq(at::tensor({1, 2, 0, 0, 1, 0})));
  EXPECT_THAT(TensorOf(staged.leaves[2]), TensorEq(at::tensor({0, 1, 3, 3, 3, 4, 4})));
  EXPECT_THAT(TensorOf(staged.leaves[3]),
              TensorEq(at::tensor({1.f, 2.f, 3.f, 4.f, 0.f, 0.f}).view({3, 2})));
}

TEST_F(StagingTest, CuttingBackUndoesIt) {
  const Value::List cut = CutBack(plan_, 2, Stage(plan_, request_).value().leaves).value();
  for (size_t i = 0; i < cut.size(); ++i) {
    EXPECT_THAT(TensorOf(cut[i]), TensorEq(TensorOf(request_[i])));
  }
}

TEST_F(StagingTest, RefusesWhatIsTooLongEmptyOrUneven) {
  const std::tuple<size_t, at::Tensor, std::string> cases[] = {
      {0, at::zeros({7}), "'ids' has 7 entries, but the maximum is 6"},
      {1, at::zeros({8}), "a batch of 4, but the maximum is 3"},
      {2, at::zeros({0}), "one whole sample"},
      {3, at::zeros({1, 2}), "disagree"},
  };
  for (const auto& [leaf, tensor, message] : cases) {
    Value::List request = request_;
    request[leaf] = tensor;
    EXPECT_THAT(Stage(plan_, request), Refuses(message));
  }
}

}  // namespace
}  // namespace regraft::swap
