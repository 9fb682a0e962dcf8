// Runs the example model as a program of the first release does, with that release's pass names.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "ATen/ops/tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "regraft/swap/model.h"
#include "regraft/swap/modules/sparse_modules.h"

namespace {

constexpr char kModel[] = "examples/dlrm/model.pt2";

constexpr const char* kNeededPasses[] = {"unlift", "swap-modules"};
constexpr const char* kOptionalPasses[] = {
    "unwrap",
    "drop-cache-hints",
    "drop-tracing-assertions",
    "remove-no-ops",
    "raise-embedding-bags",
    "raise-quantized-lookups",
    "remove-flatten-pairs",
    "cancel-converter-pairs",
    "cancel-split-cat",
    "remove-dead-code",
    "copy-before-writing",
    "mark-placeholders",
};
constexpr const char* kPlanningPasses[] = {"fold-constants", "fuse-linear", "chain-layers",
                                           "fuse-pairwise-dots", "read-joins-in-place"};

// The first request of examples/dlrm.
absl::StatusOr<float> Score(const std::string& path, const regraft::LoadOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const auto model, regraft::Model::Load(path, options));
  ABSL_ASSIGN_OR_RETURN(const auto ids, regraft::KeyedJaggedTensor::FromLengths(
                                            {"user", "item", "tags"}, at::tensor({7, 42, 3, 11}),
                                            at::tensor({1, 1, 2})));
  const at::Tensor dense = at::tensor({-0.5F, 1.0F}).view({1, 2});
  ABSL_ASSIGN_OR_RETURN(const auto answer,
                        model.Run({{"dense_features", dense}, {"sparse_features", ids}}));
  return answer.As<at::Tensor>()->item<float>();
}

void ExpectEagerScore(const std::string& path, const regraft::LoadOptions& options) {
  const absl::StatusOr<float> score = Score(path, options);
  ASSERT_TRUE(score.ok()) << score.status();
  EXPECT_NEAR(*score, 0.28361645, 1e-6);  // From examples/dlrm/expected.jsonl.
}

void ExpectEagerScoreWithout(const char* pass, const std::string& path) {
  SCOPED_TRACE(pass);
  ExpectEagerScore(path, {.disabled_passes = {pass}});
}

TEST(FirstReleaseTest, AnExportRunsWithoutAnyOneOptionalPass) {
  for (const char* pass : kOptionalPasses) ExpectEagerScoreWithout(pass, kModel);
  for (const char* pass : kPlanningPasses) ExpectEagerScoreWithout(pass, kModel);
}

TEST(FirstReleaseTest, AModelFileRunsWithoutAnyOnePlanningPass) {
  const std::string path = testing::TempDir() + "/model.regraft";
  ASSERT_TRUE(regraft::Model::Load(kModel).value().Save(path).ok());
  for (const char* pass : kPlanningPasses) ExpectEagerScoreWithout(pass, path);
}

// The example cannot run without these, but they are not refused as an unknown name is.
TEST(FirstReleaseTest, KnowsThePassesThatTheExampleNeeds) {
  const absl::Status unknown = Score(kModel, {.disabled_passes = {"no-such-pass"}}).status();
  ASSERT_FALSE(unknown.ok());
  for (const char* pass : kNeededPasses) {
    const absl::Status status = Score(kModel, {.disabled_passes = {pass}}).status();
    EXPECT_FALSE(status.ok()) << pass;
    EXPECT_NE(status.message(), absl::StrReplaceAll(unknown.message(), {{"no-such-pass", pass}}));
  }
}

class CountingModule : public regraft::Module {
 public:
  CountingModule(regraft::ModulePtr inner, int& calls)
      : Module("Counting"), inner_(std::move(inner)), calls_(calls) {}

  absl::StatusOr<regraft::Value> Call(const regraft::Arguments& arguments) const override {
    ++calls_;
    return inner_->Call(arguments);
  }

 private:
  regraft::ModulePtr inner_;
  int& calls_;
};

TEST(FirstReleaseTest, CallsAModuleThatOverridesOnlyCall) {
  int calls = 0;
  const auto count = [&](const regraft::Module& stand_in) -> absl::StatusOr<regraft::ModulePtr> {
    const at::Tensor metadata = stand_in.FindBuffer(regraft::kMetadataBuffer);
    ABSL_ASSIGN_OR_RETURN(regraft::ModulePtr bags, regraft::SparseSerializers().Deserialize(
                                                       metadata, std::nullopt, stand_in));
    return std::make_shared<CountingModule>(std::move(bags), calls);
  };
  ExpectEagerScore(kModel, {.replacements = {{"sparse_arch.embedding_bag_collection", count}}});
  EXPECT_EQ(calls, 1);
}

}  // namespace
