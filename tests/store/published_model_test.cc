// Models whose tables are on a real cluster, through the library and the command line.

#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "ATen/ops/arange.h"
#include "ATen/ops/rand.h"
#include "ATen/ops/tensor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/swap/model.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/store/private_memory.h"
#include "regraft/tests/store/test_cluster.h"
#include "regraft/tests/store/traffic.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using namespace std::chrono_literals;

std::string TempFile(std::string_view name) { return absl::StrCat(testing::TempDir(), name); }

std::string Contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

// A fixture saved twice: with its tables in the file, and in `store`.
class Twins {
 public:
  Twins(const Export& fixture, const std::shared_ptr<RowStore>& store,
        std::optional<RowFormat> format = {})
      : requests_(ReadLines(fixture.Path("requests.jsonl"))) {
    const Model model = fixture.Load().value();
    ABSL_EXPECT_OK(model.Save(TempFile("local"), {.quantize = format}));
    ABSL_EXPECT_OK(model.Save(TempFile("remote"), {.quantize = format, .publish = {store}}));
    const Model local = Model::Load(TempFile("local")).value();
    for (const std::string& request : requests_) answers_.push_back(Answer(local, request).value());
    remote = Model::Load(TempFile("remote"), {.store = store});
  }

  // Fails the test unless the answer is an error or has exactly the local one's digits. The last
  // request is left out, since it has no ids.
  absl::Status Score(int number) const {
    const size_t i = number % (requests_.size() - 1);
    ABSL_ASSIGN_OR_RETURN(const std::string answer, Answer(*remote, requests_[i]));
    EXPECT_EQ(answer, answers_[i]);
    return absl::OkStatus();
  }

  absl::StatusOr<Model> remote;

 private:
  std::vector<std::string> requests_;
  std::vector<std::string> answers_;
};

std::shared_ptr<RowStore> Connect(const TestCluster& cluster, size_t cache_bytes = 0) {
  return ConnectValkey(cluster.url(), {.cache_bytes = cache_bytes, .deadline = 60s}).value();
}

// These share one cluster, and each finds it empty.
class PublishedTest : public testing::Test {
 protected:
  static TestCluster& cluster() {
    static TestCluster shared;
    return shared;
  }

  static void OnPrimaries(const std::vector<std::string>& command) {
    for (int shard = 0; shard < TestCluster::kShards; ++shard) {
      cluster().primary(shard).Call(command);
    }
  }

  void SetUp() override { OnPrimaries({"FLUSHALL"}); }

  const std::shared_ptr<RowStore> store_ = Connect(cluster());
  const Export dlrm_{"dlrm_ir"};
};

TEST_F(PublishedTest, PooledAndQuantizedTablesScoreExactlyAsLocalOnes) {
  const std::pair<const char*, std::optional<RowFormat>> cases[] = {
      {"dlrm_ir", {}},         {"weighted_ir", {}},           {"shared_tables_plain", {}},
      {"quantized_plain", {}}, {"dlrm_ir", RowFormat::kInt8}, {"dlrm_ir", RowFormat::kInt4}};
  for (const auto& [name, format] : cases) {
    SCOPED_TRACE(name);
    const Export fixture(name);
    const Twins twins(fixture, Connect(cluster(), /*cache_bytes=*/1 << 20), format);
    for (const bool cached : {false, true}) {
      const int64_t before = cluster().RowsServed();
      for (int i = 0; i < 3; ++i) ABSL_EXPECT_OK(twins.Score(i));
      EXPECT_EQ(cluster().RowsServed() == before, cached);
    }
    if (!format) fixture.ExpectAnswers(*twins.remote);
  }
}

TEST_F(PublishedTest, UnpooledRowsAreExactAndTheCacheKeepsToItsBound) {
  constexpr int64_t kRows = 100'000, kDim = 64, kStep = 500, kBound = 4 << 20;
  const at::Tensor rows = at::rand({kRows, kDim});
  ABSL_ASSERT_OK(store_->Write("history", 0, kDim * sizeof(float),
                               {static_cast<const char*>(rows.data_ptr()), rows.nbytes()}));
  const auto table = EmbeddingTable::Remote("history", kRows, kDim, RowFormat::kFp32).value();
  const auto read = [&](const std::shared_ptr<RowStore>& store, int64_t end) {
    const auto remote =
        EmbeddingCollection::Create({{.name = "history", .table = table}}, {.store = store})
            .value();
    for (int64_t first = 0; first < end; first += kStep) {
      const at::Tensor ids = at::arange(2 * kStep).remainder(kStep).add(first);
      const auto features =
          KeyedJaggedTensor::FromLengths({"history"}, ids, at::tensor({2 * kStep}));
      const JaggedTensorDict result = remote.Forward(features.value()).value();
      ASSERT_TRUE(result[0].values().equal(rows.index_select(0, ids)));
    }
  };
  read(store_, 10 * kStep);  // So that libtorch's threads and a call's buffers are not counted.
  const int64_t memory = PrivateMemory(), served = cluster().RowsServed();
  const std::shared_ptr<RowStore> cached = Connect(cluster(), kBound);
  read(cached, kRows);
  EXPECT_LT(PrivateMemory() - memory, kBound + (2 << 20));
  EXPECT_EQ(cluster().RowsServed() - served, kRows);
}

TEST_F(PublishedTest, AnInterruptedPublishCanBeRunAgain) {
  const Model model = dlrm_.Load().value();
  const std::string file = TempFile("interrupted");
  const auto fill_up = [](const SaveProgress&) {
    OnPrimaries({"CONFIG", "SET", "maxmemory", "1"});
  };
  EXPECT_THAT(model.Save(file, {.publish = {store_}, .progress = fill_up}),
              Refuses("out of memory"));
  OnPrimaries({"CONFIG", "SET", "maxmemory", "0"});
  EXPECT_FALSE(std::filesystem::exists(file));
  EXPECT_EQ(cluster().Keys().size(), 2u);  // A table has a block and its rows' size.
  ABSL_ASSERT_OK(model.Save(file, {.publish = {store_}}));
  EXPECT_EQ(cluster().Keys().size(), 4u);
  dlrm_.ExpectAnswers(Model::Load(file, {.store = store_}).value());
}

struct Outcome {
  int status;
  std::string text;  // Results and messages.
};

Outcome Regraft(std::string_view arguments, std::string_view password = "opensesame") {
  const std::string command =
      absl::StrCat("REGRAFT_STORE_USER=alibaba REGRAFT_STORE_PASSWORD=", password,
                   " tools/regraft ", arguments, " >", TempFile("out"), " 2>&1");
  const int status = std::system(command.c_str());
  Outcome outcome = {WEXITSTATUS(status), Contents(TempFile("out"))};
  EXPECT_THAT(outcome.text, Not(testing::ContainsRegex("sesame|alibaba")));
  return outcome;
}

TEST_F(PublishedTest, TheCommandLineAddsAndRemovesAVersionBesideARunningOne) {
  const Twins running(dlrm_, store_, RowFormat::kInt8);
  const std::vector<std::string> keys = cluster().Keys();
  const Traffic traffic([&](int i) { return running.Score(i); });
  OnPrimaries({"ACL", "SETUSER", "alibaba", "on", ">opensesame", "~regraft:*", "+@all"});
  const std::string file = TempFile("next.regraft");
  const std::string store = " --store-deadline 60000 --store " + cluster().url();
  const std::string publish = "publish " + dlrm_.Path() + " " + file;
  const std::string run = "run --input " + dlrm_.Path("requests.jsonl") + " ";

  EXPECT_THAT(Regraft(publish + store, "closesesame").text, HasSubstr("refuses the credentials"));
  EXPECT_THAT(Regraft(publish + " --store redis://alibaba:opensesame@127.0.0.1:" +
                      cluster().primary(0).port())
                  .text,
              HasSubstr("must not hold credentials"));
  EXPECT_FALSE(std::filesystem::exists(file));
  ASSERT_EQ(Regraft(publish + store).status, 0);
  for (const char* secret : {"sesame", "alibaba", "127.0.0.1"}) {
    EXPECT_THAT(ReadFile(file), Not(HasSubstr(secret)));
  }
  const Outcome remote = Regraft(run + file + store);
  EXPECT_EQ(remote.status, 0);
  EXPECT_EQ(remote.text, Regraft(run + dlrm_.Path()).text);

  EXPECT_EQ(Regraft("unpublish " + file + store).status, 0);
  EXPECT_EQ(cluster().Keys(), keys);
  const Outcome gone = Regraft(run + file + store);
  EXPECT_EQ(gone.status, 1);
  EXPECT_THAT(gone.text, HasSubstr("is not in the store"));
  traffic.AwaitSuccesses(20);
  EXPECT_EQ(traffic.failures(), 0);
}

TEST_F(PublishedTest, VerifyReadsEveryRowBack) {
  OnPrimaries({"ACL", "SETUSER", "alibaba", "on", ">opensesame", "~regraft:*", "+@all"});
  const std::string file = TempFile("verified.regraft");
  const std::string verify =
      "verify " + file + " --store-deadline 60000 --store " + cluster().url();
  // Its tables have 23 rows of 6 floats and 37 of 5, and it stores no request that would read one.
  ABSL_ASSERT_OK(Export("int32_ids_ir").Load()->Save(file, {.publish = {store_}}));
  const int64_t served = cluster().RowsServed();
  const Outcome whole = Regraft(verify);
  EXPECT_EQ(whole.status, 0) << whole.text;
  EXPECT_THAT(whole.text, HasSubstr("Published rows: 60 read back"));
  EXPECT_EQ(cluster().RowsServed() - served, 60);

  const std::vector<std::string> keys = cluster().Keys();
  const std::string block =
      *std::ranges::find_if(keys, [](const std::string& key) { return key.ends_with(".1:0"); });
  const auto expect_refusal = [&](const std::vector<std::string>& command, const char* message) {
    for (int shard = 0; shard < TestCluster::kShards; ++shard) {
      const TestServer& server = cluster().primary(shard);
      if (server.Call({"KEYS", block}) == block) server.Call(command);
    }
    const Outcome outcome = Regraft(verify);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.text, testing::ContainsRegex(message));
  };
  expect_refusal({"SETRANGE", block, absl::StrCat(36 * (5 * 4 + 4)), "junk"},
                 "products': row 36 .* is damaged");
  expect_refusal({"DEL", block}, "products': row [0-9]+ .* is not in the store");
}

TEST(OutageTest, NoScoreIsWrongWhileSlotsMoveAndAPrimaryDies) {
  TestCluster cluster;
  Twins twins(Export("dlrm_ir"), Connect(cluster));
  int busy_shard = 0;
  {
    const Traffic traffic([&](int i) { return twins.Score(i); });
    for (const std::string& key : cluster.Keys()) {
      if (key.ends_with("row_bytes")) continue;
      const TestCluster::Move move = cluster.BeginMove(key);
      traffic.AwaitSuccesses(20);
      cluster.FinishMove(move);
      traffic.AwaitSuccesses(20);
      busy_shard = move.to;
    }
    EXPECT_EQ(traffic.failures(), 0);
    EXPECT_GT(cluster.Statistic("errorstat_ASK:count="), 0);
    EXPECT_GT(cluster.Statistic("errorstat_MOVED:count="), 0);
  }
  cluster.AwaitAgreement();

  twins.remote = Model::Load(TempFile("remote"), {.store = ConnectImpatiently(cluster.url())});
  const Traffic traffic([&](int i) { return twins.Score(i); });
  traffic.AwaitSuccesses(20);
  cluster.primary(busy_shard).Kill();
  traffic.AwaitFailure();
  cluster.FailOver(busy_shard);
  traffic.AwaitSuccesses(100);
}

}  // namespace
}  // namespace regraft
