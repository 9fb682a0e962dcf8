// The manual's commands and requests, run from the pages' own text.

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "regraft/tests/manual/scratch.h"
#include "regraft/tests/store/test_server.h"
#include "simdjson.h"

namespace regraft {
namespace {

using ::testing::ContainsRegex;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;

std::string Read(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Runs `script`, every command of which must succeed, and gives its output.
std::string Shell(const std::string& script) {
  std::ofstream("script") << script;
  EXPECT_EQ(std::system("PATH=$PWD:$PATH bash -eu script >output"), 0) << script;
  return Read("output");
}

std::vector<double> Scores(const std::string& answers) {
  simdjson::dom::parser parser;
  std::vector<double> scores;
  std::istringstream lines(answers);
  for (std::string line; std::getline(lines, line);) {
    const simdjson::dom::array data = parser.parse(line)["data"];
    for (const double score : data) scores.push_back(score);
  }
  return scores;
}

void ExpectEagerAnswers(const std::string& answers) {
  EXPECT_THAT(Scores(answers), Pointwise(DoubleNear(1e-5), Scores(Read("expected.jsonl"))));
}

TEST(ManualTest, AnswersTheRequests) {
  const Scratch scratch;
  const auto eager = DoubleNear(Scores(Read("expected.jsonl"))[0], 1e-5);
  EXPECT_THAT(Scores(Shell("cat tests/manual/request.json tests/manual/flat_request.json |"
                           "regraft run model.pt2")),
              ElementsAre(eager, eager));
}

TEST(ManualTest, InspectsRunsAndMeasures) {
  const Scratch scratch;
  const std::string output = Shell(". tests/manual/first_commands.sh");
  EXPECT_THAT(output, HasSubstr("EmbeddingBagCollection, 3 tables"));
  EXPECT_THAT(output, HasSubstr("p99"));
  ExpectEagerAnswers(Read("answers.jsonl"));
}

TEST(ManualTest, GivesAUserOnce) {
  const Scratch scratch;
  const std::string output = Shell(". tests/manual/shared.sh");
  EXPECT_THAT(output, ContainsRegex("\"shape\": ?.3[],]"));
  EXPECT_THAT(output, HasSubstr("Batch 100:"));
}

TEST(ManualTest, SaysWhatInt8Costs) {
  const Scratch scratch;
  EXPECT_THAT(Shell(". tests/manual/precision.sh"), HasSubstr("rank correlation"));
}

TEST(ManualTest, ConvertsAndDeploys) {
  const Scratch scratch;
  Shell(". tests/manual/convert.sh");
  const std::string summary = Shell("regraft inspect small.regraft");
  EXPECT_THAT(summary, ContainsRegex("user_table +100 x 8 +fp16"));
  EXPECT_THAT(summary, ContainsRegex("item_table +200 x 8 +int8"));

  Shell(". tests/manual/deploy.sh");
  ExpectEagerAnswers(Shell("regraft run live.regraft <requests.jsonl"));
}

TEST(ManualTest, PublishesRunsAndUnpublishes) {
  const TestServer server;
  const Scratch scratch;
  ExpectEagerAnswers(
      Shell("url=" + server.url() + "; . tests/manual/publish.sh >log; grep dtype log"));
  EXPECT_GT(server.RowsServed(), 0);
  EXPECT_EQ(server.Call({"DBSIZE"}), "0");
}

TEST(ManualTest, QuotesWhyPaddingIsRefused) {
  const Scratch scratch;
  Shell(
      "regraft inspect tests/fixtures/data/listwise_ir_static/model.pt2 --pad 2>&1 |"
      "grep -F -f tests/manual/padding_refusal.text");
}

}  // namespace
}  // namespace regraft
