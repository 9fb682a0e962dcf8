// The `regraft` command on input as people save it, and on a machine that is too small.

#include <sys/wait.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "gmock/gmock.h"

namespace regraft {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kIds[] = R"({"user": [[7]], "item": [[42]], "tags": [[3, 11]]})";
constexpr char kArrayMessage[] = "this is an array of requests, but the input is JSON Lines";

std::string Read(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

Outcome Shell(std::string_view command, std::string_view input = "") {
  const std::string folder = testing::TempDir();
  std::ofstream(folder + "in", std::ios::binary) << input;
  const int status =
      std::system(absl::Substitute("$0 <$1in >$1out 2>$1err", command, folder).c_str());
  return {WEXITSTATUS(status), Read(folder + "out"), Read(folder + "err")};
}

Outcome Score(std::string_view input, std::string_view folder = "examples/dlrm") {
  return Shell(absl::StrCat("tools/regraft run ", folder, "/model.pt2"), input);
}

std::string Request(std::string_view dense, std::string_view ids = kIds) {
  return absl::Substitute(R"({"dense_features": [[$0]], "sparse_features": $1})", dense, ids);
}

void ExpectRefusal(const Outcome& outcome, const std::string& message) {
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr(message));
}

std::vector<std::string> Lines(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

std::string WithId(std::string_view id, std::string_view request) {
  return absl::StrCat(R"({"key": )", id, ", ", request.substr(1));
}

TEST(KeepGoingTest, AnswersEachLineInTurn) {
  const std::string good = Request("-0.5, 1.0");
  const std::string bad_id = Request("0, 0", R"({"user": [[700]], "item": [[1]], "tags": [[]]})");
  const std::string cut_short = good.substr(0, good.find(',') + 1);
  const Outcome outcome = Shell(
      "tools/regraft run examples/dlrm/model.pt2 --keep-going",
      absl::StrJoin({bad_id, good, std::string(), cut_short, std::string("\"\xff"), good}, "\n"));
  const std::string answer = Lines(Score(good).out).at(0);
  EXPECT_THAT(Lines(outcome.out),
              ElementsAre(MatchesRegex(R"(\{"error": ".*id 700.*", "line": 1\})"), answer,
                          EndsWith(R"("line": 4})"), EndsWith(R"("line": 5})"), answer));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("3 of the requests failed"));
  EXPECT_EQ(Shell("tools/regraft run examples/dlrm/model.pt2 --keep-going", good).status, 0);
}

TEST(IdTest, ComesBackAsItWasWritten) {
  const std::string good = Request("-0.5, 1.0");
  const std::string answer = Lines(Score(good).out).at(0);
  for (const char* id : {"18446744073709551615", "1.10", R"("a\"\u00e9\n")"}) {
    const Outcome outcome =
        Shell("tools/regraft run examples/dlrm/model.pt2 --id key --keep-going",
              absl::StrJoin({WithId(id, good), WithId(id, Request("1")), good}, "\n"));
    EXPECT_THAT(Lines(outcome.out),
                ElementsAre(absl::Substitute(R"({"id": $0, "result": $1})", id, answer),
                            StartsWith(absl::Substitute(R"({"id": $0, "error": ")", id)),
                            absl::Substitute(R"({"id": null, "result": $0})", answer)));
  }
  ExpectRefusal(Score(WithId("1", good)), "no input 'key'");
}

TEST(BareFloatsTest, MeanWhatTheyDoInQuotes) {
  const std::string bare = absl::StrJoin(
      {Request("NaN, 1"), Request("Infinity,0"), Request("0,\n-Infinity"), Request("0, 1")}, "\n");
  const std::string quoted = absl::StrReplaceAll(
      bare, {{"NaN", R"("NaN")"}, {"-Infinity", R"("-Infinity")"}, {"Infinity", R"("Infinity")"}});
  const Outcome outcome = Score(bare);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr(R"("data": ["NaN"])"));
  EXPECT_EQ(outcome.out, Score(quoted).out);
}

TEST(BareFloatsTest, AreNoIdsAndHideNoOtherFault) {
  ExpectRefusal(Score(Request("0, 1", R"({"user": [[NaN]], "item": [[1]], "tags": [[]]})")),
                "feature 'user': expected an integer");
  const Outcome outcome = Score(Request("NaN, -Infinity", R"({"user": [[1 2]]})"));
  ExpectRefusal(outcome, "in 'sparse_features.user' near column");
  EXPECT_EQ(outcome.err, Score(Request("0.5, -1.000000", R"({"user": [[1 2]]})")).err);
}

TEST(ArrayTest, IsNamedHoweverItsRequestsAreWritten) {
  const std::string by_name = Request("0, 1");
  const std::string by_position = absl::StrCat("[[[0, 1]], ", kIds, "]");
  for (const std::string& request :
       {by_name, by_position, Request("NaN, 1"), R"({"id": 5, )" + by_name.substr(1)}) {
    for (const int count : {1, 2, 3}) {
      const std::string array = "[" + absl::StrJoin(std::vector(count, request), ", ") + "]";
      SCOPED_TRACE(array);
      ExpectRefusal(
          Score(count == 2 ? absl::StrReplaceAll(array, {{"[", "[\n "}, {",", ",\r\n"}}) : array),
          kArrayMessage);
    }
  }
}

TEST(ArrayTest, IsNamedWhateverTheModelTakes) {
  for (const char* name : {"nested_io_ir", "transformer_plain", "weighted_plain"}) {
    SCOPED_TRACE(name);
    const std::string folder = absl::StrCat("tests/fixtures/data/", name);
    const std::vector<std::string> lines =
        absl::StrSplit(Read(folder + "/requests.jsonl"), '\n', absl::SkipEmpty());
    ExpectRefusal(Score("[" + absl::StrJoin(lines, ", ") + "]", folder), kArrayMessage);
  }
}

TEST(ArrayTest, OfArgumentsIsOneRequest) {
  const Outcome outcome =
      Score(absl::Substitute("[[[0, 1]], $0]\n"
                             R"([{"shape": [1, 2], "data": [0, 1]}, $0])",
                             kIds));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const std::string answer = Score(Request("0, 1")).out;
  EXPECT_EQ(outcome.out, answer + answer);

  const Outcome wrong_rank = Score(absl::StrCat("[[[[0, 1]]], ", kIds, "]"));
  ExpectRefusal(wrong_rank, "'dense_features': expected a tensor of 2 dimensions");
  EXPECT_THAT(wrong_rank.err, Not(HasSubstr(kArrayMessage)));
}

TEST(ArrayTest, IsSuspectedWhenItIsTooLongToParse) {
  ExpectRefusal(Shell("(echo [ | cat - /dev/zero | tools/regraft run examples/dlrm/model.pt2)"),
                "if it is an array of requests, write one request on each line");
}

TEST(WeightsTest, MayHoldAnyDTypeThatTheModelDoesNotNeed) {
  const std::string folder = "tests/fixtures/data/dlrm_ir_meta/";
  const std::string original = Read(folder + "tables.safetensors");
  const auto run = [&](std::string_view old_text, std::string_view new_text) {
    uint64_t size = 0;
    std::memcpy(&size, original.data(), sizeof size);
    std::string file = original;
    file.replace(file.find(old_text, sizeof size), old_text.size(), new_text);
    size += new_text.size() - old_text.size();
    std::memcpy(file.data(), &size, sizeof size);
    const std::string path = testing::TempDir() + "weights";
    std::ofstream(path, std::ios::binary) << file;
    return Shell(absl::StrCat("tools/regraft run ", folder, "model.pt2 --weights ", path),
                 Read(folder + "requests.jsonl"));
  };
  const Outcome extra =
      run("{", R"({"extra": {"dtype": "F4", "shape": [0], "data_offsets": [0, 0]},)");
  EXPECT_EQ(extra.status, 0) << extra.err;
  EXPECT_THAT(extra.err, HasSubstr("no use for 'extra'"));
  EXPECT_EQ(extra.out, run("{", "{").out);
  ExpectRefusal(run("\"F32\"", "\"F4\""), ".weight' has a dtype that Regraft lacks");
}

// There is room for some of the threads' stacks, but not for all.
TEST(BenchTest, SaysSoIfItCannotStartItsThreads) {
  const std::string limited = "ulimit -S -s 8192; ulimit -v 8000000; tools/regraft ";
  if (Shell(limited + "--help").status != 0) GTEST_SKIP() << "a sanitizer needs more addresses";
  const Outcome outcome =
      Shell(limited + "bench examples/dlrm/model.pt2 --threads 1 --seconds 0 --callers 4096");
  ExpectRefusal(outcome, "regraft: cannot start more than ");
  EXPECT_THAT(outcome.err, HasSubstr("use fewer --callers"));
}

}  // namespace
}  // namespace regraft
