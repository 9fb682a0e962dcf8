// Deltas that an earlier version wrote, and files that it folded them into, still give the answers
// of the eager model as it was trained.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/store/test_server.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

std::string Stored(std::string_view name) {
  return absl::StrCat("tests/format/v1_additions/deltas/", name);
}

// Checks the model, which is at `sequence`, and then after each delta that is left.
void ExpectChain(Model model, int64_t sequence) {
  const std::vector<std::string> answers = ReadLines(Stored("answers.jsonl"));
  for (; sequence < std::ssize(answers); ++sequence) {
    EXPECT_EQ(model.revision().sequence, sequence);
    ExpectNear(Answer(model, ReadFile(Stored("request.json"))).value(), answers[sequence], 1e-5);
    if (sequence + 1 == std::ssize(answers)) break;
    model = model.WithDelta(Stored(absl::StrCat(sequence + 1, ".safetensors"))).value();
  }
}

TEST(StoredDeltasTest, FollowTheirExport) {
  ExpectChain(Model::Load(Stored("model.pt2")).value(), 0);
}

TEST(StoredDeltasTest, FollowAFoldedFile) {
  const Model model = Model::Load(Stored("after_1.regraft")).value();
  ExpectChain(model, 1);
  EXPECT_THAT(model.WithDelta(Stored("1.safetensors")), Refuses("deltas that the model has"));
  EXPECT_THAT(model.module().program().interface.python_parameters, testing::HasSubstr("scale"));
}

TEST(StoredDeltasTest, FollowAFileWithPatchesInAStore) {
  const TestServer server;
  std::string shared_table;
  for (const std::string& line : ReadLines("tests/format/v2/store.txt")) {
    const std::pair<std::string, std::string> entry = absl::StrSplit(line, ' ');
    std::string value;
    ASSERT_TRUE(absl::HexStringToBytes(entry.second, &value));
    server.Call({"SET", entry.first, value});
    if (entry.first.ends_with(":users"))
      shared_table = std::vector<std::string>(absl::StrSplit(entry.first, ':'))[2];
  }
  const auto store = ConnectValkey(server.url()).value();
  ExpectChain(Model::Load("tests/format/v2/patched.regraft", {.store = store}).value(), 2);
  EXPECT_EQ(store->Release(shared_table, "").value(), true);
}

// Users' deltas name it, and the file does not record it.
TEST(StoredDeltasTest, AFileOfTheFirstReleaseKeepsItsIdentity) {
  EXPECT_EQ(Model::Load("tests/format/v1/regroup.regraft")->revision().identity,
            "c07bae49d16f2088");
}

}  // namespace
}  // namespace regraft
