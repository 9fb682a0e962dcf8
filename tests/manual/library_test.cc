// The manual's C++, compiled from the pages' own text. It is in no namespace, as a user's would be.

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "regraft/graph/ir/text.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/serving/arrow/testing.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/manual/scratch.h"
#include "regraft/tests/store/test_server.h"
#include "regraft/tools/testing/status_matchers.h"
#include "tests/manual/includes.inc"

// The examples that define something.
#include "tests/manual/kernel.inc"
#include "tests/manual/module.inc"
#include "tests/manual/pass.inc"
#include "tests/manual/scorer.inc"
#include "tests/manual/serializer.inc"

// A test whose body returns a status, as the examples expect.
#define EXAMPLE(name)                                  \
  absl::Status name();                                 \
  TEST(ManualTest, name) { ABSL_EXPECT_OK((name)()); } \
  absl::Status name()

namespace {

using ::regraft::Scratch;
using ::testing::HasSubstr;

// One of the example model's two requests.
regraft::Arguments Request(int index) {
  const regraft::Model model = regraft::Model::Load("model.pt2").value();
  return regraft::RequestParser(model.module().program())
      .Parse(regraft::ReadLines("requests.jsonl")[index])
      .value();
}

void ExpectEagerAnswer(const regraft::Value& answer, int index) {
  regraft::ExpectNear(regraft::ToJson(answer).value(), regraft::ReadLines("expected.jsonl")[index],
                      1e-5);
}

EXAMPLE(ScoresTheReadmesRequest) {
  const Scratch scratch;
#include "tests/manual/first_run.inc"
  ExpectEagerAnswer(scores, 0);
  return absl::OkStatus();
}

EXAMPLE(ScoresATable) {
  const Scratch scratch;
  const regraft::Model model = regraft::Model::Load("model.pt2").value();
  const auto& [schema, rows] =
      regraft::columns::TextBatch("price|activity|user|item|tags\n-0.5|1|7|42|[3, 11]");
#include "tests/manual/table.inc"
  ExpectEagerAnswer(at::tensor({first}), 0);
  return absl::OkStatus();
}

EXAMPLE(ScoresABatch) {
  const Scratch scratch;
#include "tests/manual/run.inc"
  ExpectEagerAnswer(*scores, 1);

#include "tests/manual/signature.inc"
  EXPECT_THAT(batched, testing::ElementsAre("dense_features", "sparse_features"));
  return absl::OkStatus();
}

EXAMPLE(AnswersThroughABatcher) {
  const Scratch scratch;
  ABSL_ASSIGN_OR_RETURN(const auto model, regraft::Model::Load("model.pt2"));
  const regraft::Arguments request = Request(0);
#include "tests/manual/batcher.inc"
  ExpectEagerAnswer(result.value(), 0);
  return absl::OkStatus();
}

EXAMPLE(StopsOnlyACallThatIsLateOrCancelled) {
  const Scratch scratch;
  ABSL_ASSIGN_OR_RETURN(const auto model, regraft::Model::Load("model.pt2"));
  const regraft::Arguments request = Request(0);
#include "tests/manual/deadline.inc"
  ExpectEagerAnswer(result.value(), 0);

  EXPECT_TRUE(absl::IsDeadlineExceeded(model.Run(request, {.deadline = absl::Now()}).status()));
  client.request_stop();
  EXPECT_TRUE(absl::IsCancelled(model.Run(request, {.cancellation = client.get_token()}).status()));
  return absl::OkStatus();
}

EXAMPLE(PoolsBagsAndRebuildsTheLookup) {
#include "tests/manual/sparse.inc"
  EXPECT_TRUE(pooled.values().equal(at::tensor({6.0F, 8.0F, 3.0F, 4.0F}).view({2, 2})));

#include "tests/manual/walks.inc"
  EXPECT_THAT(paths, testing::ElementsAre("bags"));
  ABSL_ASSIGN_OR_RETURN(const auto again, rebuilt->Find("bags")->Call({{"features", ids}}));
  EXPECT_TRUE(again.As<regraft::KeyedTensor>()->values().equal(pooled.values()));
  return absl::OkStatus();
}

EXAMPLE(AnnotatesTheGraph) {
  const Scratch scratch;
#include "tests/manual/annotate.inc"
  EXPECT_THAT(json, HasSubstr(R"("core": 3)"));
  return absl::OkStatus();
}

EXAMPLE(ServesPublishedTables) {
  const regraft::TestServer server;
  const std::string url = server.url();
  const Scratch scratch;
#include "tests/manual/remote.inc"
  ExpectEagerAnswer(served.Run(Request(1)).value(), 1);
  EXPECT_GT(server.RowsServed(), 0);
  return absl::OkStatus();
}

EXAMPLE(PutsItsKernelInPlaceWithItsPass) {
  const Scratch scratch;
#include "tests/manual/run_pass.inc"
  EXPECT_THAT(ir::Print(model.module().program().graph), HasSubstr("acme.sigmoid.default"));
  ExpectEagerAnswer(model.Run(Request(1)).value(), 1);
  return absl::OkStatus();
}

EXAMPLE(ReplacesAModuleAndSavesIt) {
  const Scratch scratch;
#include "tests/manual/replace.inc"
#include "tests/manual/save_module.inc"
  for (const regraft::Model& each : {model, saved}) {
    EXPECT_THAT(ir::Print(each.module().program().graph), HasSubstr("call_module scale("));
    EXPECT_EQ(each.module().Find("scale")->type_name(), "acme.Scale");
    regraft::Export("preserved_tower_ir").ExpectAnswers(each);
  }
  return absl::OkStatus();
}

TEST(ManualTest, KeepsServingThroughReloadsThatFail) {
  const Scratch scratch;
  const regraft::Arguments request = Request(0);
  Scorer scorer;
  EXPECT_TRUE(absl::IsUnavailable(scorer.Run(request).status()));
  ABSL_ASSERT_OK(scorer.Reload("model.pt2", request));

  ABSL_ASSERT_OK(regraft::Model::Load("model.pt2")->Save("cut.regraft"));
  std::filesystem::resize_file("cut.regraft", std::filesystem::file_size("cut.regraft") / 2);
  EXPECT_TRUE(absl::IsDataLoss(scorer.Reload("cut.regraft", request)));
  EXPECT_TRUE(absl::IsNotFound(scorer.Reload("missing.regraft", request)));
  EXPECT_TRUE(absl::IsInvalidArgument(scorer.Reload("requests.jsonl", request)));
  EXPECT_TRUE(absl::IsInvalidArgument(scorer.Reload("tower.pt2", request)));
  ExpectEagerAnswer(scorer.Run(request).value(), 0);
}

TEST(ManualTest, ShowsTheIrAsItIsPrinted) {
  std::ostringstream text;
  text << std::ifstream("tests/manual/graph.text").rdbuf();
  EXPECT_EQ(ir::Print(ir::ParseGraph(text.str()).value()), text.str());
}

}  // namespace
