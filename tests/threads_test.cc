// Many threads share one model. These are the tests that `--config=tsan` is for.

#include <functional>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

// All start together, so that first calls meet too.
void OnManyThreads(const std::function<void(int thread)>& body) {
  constexpr int kThreads = 8;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      for (int round = 0; round < 3; ++round) body(thread);
    });
  }
}

TEST(ThreadsTest, EveryExportAnswersThemAll) {
  for (const std::string& name : Export::LoadableNames()) {
    const Export fixture(name);
    const Model model = fixture.Load().value();
    OnManyThreads([&](int) {
      fixture.ExpectAnswers(model);
      EXPECT_THAT(Answer(model, "{}"), Refuses("is missing"));
    });
  }
}

TEST(ThreadsTest, APaddedModelAnswersThemAll) {
  const Export fixture("dlrm_ir_static");
  const Model model = fixture.Load({.pad = PadOptions()}).value();
  OnManyThreads(
      [&](int) { fixture.ExpectAnswers(model, "smaller.jsonl", "smaller_expected.jsonl"); });
}

TEST(ThreadsTest, SomeSaveAndLoadWhileOthersRun) {
  const Export fixture("regroup_ir");
  const Model model = fixture.Load().value();
  const std::string path = absl::StrCat(testing::TempDir(), "shared.regraft");
  OnManyThreads([&](int thread) {
    if (thread % 2 == 0) return fixture.ExpectAnswers(model);
    ABSL_ASSERT_OK(model.Save(path));
    fixture.ExpectAnswers(Model::Load(path).value());
  });
}

}  // namespace
}  // namespace regraft
