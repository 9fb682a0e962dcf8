#include "regraft/serving/batching/batcher.h"

#include <future>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gmock/gmock.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/serving/batching/joiner.h"
#include "regraft/tests/exports.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using Answer = std::future<absl::StatusOr<Value>>;

Arguments Parse(const Model& model, std::string_view json) {
  return RequestParser(model.module().program()).Parse(json).value();
}

// A batcher whose one worker starts only on Release, so that all requests are waiting by then.
class HeldBatcher {
 public:
  explicit HeldBatcher(const Model& model, BatcherOptions options = {}) : model_(model) {
    workers_->Schedule([gate = gate_.get_future().share()] { gate.wait(); });
    options.on_batch = [this](int64_t samples, absl::Span<const absl::Duration> waits) {
      batches_.emplace_back(waits.size(), samples);
    };
    batcher_ = std::make_unique<Batcher>(model, workers_, std::move(options));
  }

  Answer Submit(std::string_view json, RunOptions options = {}) {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<Value>>>();
    const auto done = [promise](absl::StatusOr<Value> answer) {
      promise->set_value(std::move(answer));
    };
    const absl::Status queued = batcher_->Submit(Parse(model_, json), std::move(options), done);
    if (!queued.ok()) done(queued);
    return promise->get_future();
  }

  // Gives the requests and the samples of each batch.
  std::vector<std::pair<int, int>> Release() {
    gate_.set_value();
    batcher_ = nullptr;
    return batches_;
  }

 private:
  Model model_;
  std::promise<void> gate_;
  std::shared_ptr<Workers> workers_ = std::make_shared<Workers>(1);
  std::vector<std::pair<int, int>> batches_;
  std::unique_ptr<Batcher> batcher_;
};

void ExpectAnswer(const absl::StatusOr<Value>& answer, std::string_view expected,
                  double tolerance = 1e-6) {
  ASSERT_EQ(answer.status(), absl::OkStatus());
  ExpectNear(ToJson(*answer).value(), expected, tolerance);
}

// Without the batcher, whose halving would hide a joined request that the model refuses.
TEST(JoinerTest, EachFixturesRequestsGetTheEagerAnswersTogether) {
  std::vector<std::string> joined;
  for (const std::string& name : Export::LoadableNames()) {
    SCOPED_TRACE(name);
    const Export fixture(name);
    const Model model = fixture.Load().value();
    const absl::StatusOr<batching::Joiner> joiner = batching::Joiner::Create(model);
    if (!joiner.ok()) continue;
    std::vector<batching::Part> all;
    for (const std::string& line : ReadLines(fixture.Path("requests.jsonl")))
      all.push_back(joiner->TakeApart(Parse(model, line)).value());
    const std::vector<std::string> answers = ReadLines(fixture.Path("expected.jsonl"));
    for (const batching::Part& first : all) {
      std::vector<const batching::Part*> parts = {&first};
      int64_t room = model.signature().batch->max.value_or(1000) - first.samples;
      for (const batching::Part& other : all) {
        if (other.form == first.form && (room -= other.samples) >= 0) parts.push_back(&other);
      }
      const Value answer = model.Run(joiner->Join(parts).value()).value();
      const std::vector<Value> split = joiner->Split(answer, parts).value();
      for (size_t i = 0; i < parts.size(); ++i)
        ExpectAnswer(split[i], answers[parts[i] - all.data()], fixture.tolerance);
      if (parts.size() > 2) joined.push_back(name);
    }
  }
  EXPECT_THAT(joined, IsSupersetOf({"dlrm_ir", "dlrm_plain", "int32_ids_ir", "nested_io_ir",
                                    "offsets_only_ir", "plain_bags_plain", "quantized_plain",
                                    "root_ebc_ir", "sequence_plain", "weighted_ir"}));
}

TEST(BatcherTest, AnswersEveryFixtureWhetherItCanJoinOrNot) {
  for (const std::string& name : Export::LoadableNames()) {
    SCOPED_TRACE(name);
    const Export fixture(name);
    HeldBatcher batcher(fixture.Load().value());
    std::vector<Answer> answers;
    for (const std::string& line : ReadLines(fixture.Path("requests.jsonl")))
      answers.push_back(batcher.Submit(line));
    batcher.Release();
    for (size_t i = 0; const std::string& line : ReadLines(fixture.Path("expected.jsonl")))
      ExpectAnswer(answers[i++].get(), line, fixture.tolerance);
  }
}

TEST(BatcherTest, SaysWhyItDoesNotJoin) {
  const auto why = [](std::string_view name, LoadOptions load = {}, BatcherOptions options = {}) {
    return Batcher(Export(name).Load(load).value(), std::make_shared<Workers>(1), options)
        .joining();
  };
  EXPECT_EQ(why("dlrm_ir"), absl::OkStatus());
  EXPECT_THAT(why("dlrm_ir", {}, {.max_joined_samples = 1}), Refuses("max_joined_samples"));
  EXPECT_THAT(why("listwise_ir_static"), Refuses("aten."));
  EXPECT_THAT(why("dlrm_ir_static"), Refuses("LoadOptions::pad"));
  EXPECT_EQ(why("dlrm_ir_static", {.pad = PadOptions()}), absl::OkStatus());
}

class ExampleTest : public testing::Test {
 protected:
  static std::string Candidates(std::string_view dense, std::string_view users) {
    return absl::StrCat(R"({"dense_features": )", dense, R"(, "sparse_features": {"user": )", users,
                        R"(, "item": [[1], [2], [3], [4]], "tags": [[5], [6], [7], [8]]}})");
  }

  const Model model_ = Model::Load("examples/dlrm/model.pt2").value();
  // Of one sample, and of three.
  const std::vector<std::string> requests_ = ReadLines("examples/dlrm/requests.jsonl");
  const std::vector<std::string> expected_ = ReadLines("examples/dlrm/expected.jsonl");
};

TEST_F(ExampleTest, JoinsWhatWaitsWithinTheLimits) {
  HeldBatcher batcher(model_, {.max_joined_samples = 5});
  std::vector<std::pair<int, Answer>> answers;
  for (const int i : {0, 1, 1, 0, 0}) answers.emplace_back(i, batcher.Submit(requests_[i]));
  EXPECT_THAT(batcher.Release(), ElementsAre(std::pair(3, 5), std::pair(2, 4)));
  for (auto& [i, answer] : answers) ExpectAnswer(answer.get(), expected_[i]);

  HeldBatcher strict(model_, {.max_small_request = 2});
  for (const int i : {1, 0, 1, 0}) strict.Submit(requests_[i]);
  EXPECT_THAT(strict.Release(), ElementsAre(std::pair(1, 3), std::pair(2, 2), std::pair(1, 3)));
}

TEST_F(ExampleTest, ABadRequestGetsItsOwnErrorAndHarmsNoOther) {
  // The last two have three rows and three bags between them, and would pass if joined blindly.
  const std::string bad[] = {
      R"({"dense_features": [[0, 1]], "sparse_features": {"user": [[100]], "item": [[1]], "tags": [[]]}})",
      R"({"dense_features": [[0, 1, 2]], "sparse_features": {"user": [[1]], "item": [[1]], "tags": [[]]}})",
      R"({"dense_features": [[0, 1]], "sparse_features": {"user": [[1]], "item": [[1]], "tags": [[]]}, "other": 1})",
      R"({"dense_features": [[0, 1], [2, 3]], "sparse_features": {"user": [[1]], "item": [[1]], "tags": [[]]}})",
      R"({"dense_features": [[0, 1]], "sparse_features": {"user": [[1], [2]], "item": [[1], [2]], "tags": [[], []]}})"};
  HeldBatcher batcher(model_);
  std::vector<Answer> refusals;
  std::vector<Answer> answers;
  for (const std::string& request : bad) {
    answers.push_back(batcher.Submit(requests_[1]));
    refusals.push_back(batcher.Submit(request));
  }
  EXPECT_EQ(batcher.Release()[0], std::pair(6, 16));
  for (size_t i = 0; i < answers.size(); ++i) {
    ExpectAnswer(answers[i].get(), expected_[1]);
    const absl::Status alone = model_.Run(Parse(model_, bad[i])).status();
    EXPECT_TRUE(absl::IsInvalidArgument(alone));
    EXPECT_EQ(refusals[i].get().status(), alone);
  }
}

TEST_F(ExampleTest, OneUsersCandidatesRunAlone) {
  const std::string others = Candidates("[[1, 0], [2, 0], [3, 0], [4, 0]]", "[[1], [2], [3], [4]]");
  HeldBatcher batcher(
      Model::Load("examples/dlrm/model.pt2", {.shared = {"dense_features", "user"}}).value());
  batcher.Submit(others);
  batcher.Submit(Candidates("[[1, 2], [1, 2], [1, 2], [1, 2]]", "[[1], [2], [3], [4]]"));
  batcher.Submit(Candidates("[[1, 0], [2, 0], [3, 0], [4, 0]]", "[[9], [9], [9], [9]]"));
  batcher.Submit(Candidates("[[1, 2]]", "[[9]]"));
  batcher.Submit(others);
  EXPECT_THAT(batcher.Release(),
              ElementsAre(std::pair(2, 8), std::pair(1, 4), std::pair(1, 4), std::pair(1, 4)));
}

TEST_F(ExampleTest, AFullQueueRefusesUnlessARequestWasGivenUp) {
  HeldBatcher batcher(model_, {.max_waiting = 2});
  std::stop_source client;
  Answer first = batcher.Submit(requests_[0]);
  Answer cancelled = batcher.Submit(requests_[0], {.cancellation = client.get_token()});
  EXPECT_TRUE(absl::IsResourceExhausted(batcher.Submit(requests_[0]).get().status()));
  client.request_stop();
  Answer last = batcher.Submit(requests_[1]);
  EXPECT_TRUE(absl::IsCancelled(cancelled.get().status()));
  batcher.Release();
  ExpectAnswer(first.get(), expected_[0]);
  ExpectAnswer(last.get(), expected_[1]);
}

TEST_F(ExampleTest, ADeadlineIsAnsweredThoughNoWorkerIsFree) {
  HeldBatcher batcher(model_);
  Answer patient = batcher.Submit(requests_[0], {.deadline = absl::Now() + absl::Hours(1)});
  for (int i = 0; i < 2; ++i) {
    Answer hasty = batcher.Submit(requests_[0], {.deadline = absl::Now() + absl::Milliseconds(5)});
    EXPECT_TRUE(absl::IsDeadlineExceeded(hasty.get().status()));
  }
  EXPECT_THAT(batcher.Release(), ElementsAre(std::pair(1, 1)));
  ExpectAnswer(patient.get(), expected_[0]);
}

TEST_F(ExampleTest, ManyCallersShareTwoBatchersAndTheirWorkers) {
  const auto workers = std::make_shared<Workers>(3);
  Batcher batchers[] = {Batcher(model_, workers),
                        Batcher(model_, workers, {.max_joined_samples = 4})};
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 12; ++caller) {
    callers.emplace_back([&, caller] {
      for (int i = 0; i < 50; ++i) {
        ExpectAnswer(batchers[caller % 2].Run(Parse(model_, requests_[i % 2]),
                                              {.deadline = absl::Now() + absl::Hours(1)}),
                     expected_[i % 2]);
      }
    });
  }
}

}  // namespace
}  // namespace regraft
