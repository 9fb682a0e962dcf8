// The store on a real cluster, while its nodes fail and its slots move.

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/tests/store/made_up_table.h"
#include "regraft/tests/store/test_cluster.h"
#include "regraft/tests/store/traffic.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

using namespace std::chrono_literals;

// The braces would be a hash tag, were they not escaped.
const MadeUpTable kTable = {.name = "{items}", .rows = 6000, .row_bytes = 256};

class ClusterTest : public testing::Test {
 protected:
  void SetUp() override { ABSL_ASSERT_OK(kTable.Write(*store_)); }

  static Traffic ReadFrom(const std::shared_ptr<RowStore>& store) {
    return Traffic([store](int i) { return kTable.Read(*store, kTable.Sample(48, i)); });
  }

  TestCluster cluster_;
  std::shared_ptr<RowStore> store_ =
      ConnectValkey(cluster_.url(), {.cache_bytes = 0, .deadline = 60s}).value();
};

TEST_F(ClusterTest, RefusesToWriteIfAnyPrimaryEvicts) {
  for (int shard = 0; shard < 3; ++shard) {
    TestServer& primary = cluster_.primary(shard);
    primary.Call({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"});
    EXPECT_THAT(kTable.Write(*store_), Refuses("noeviction on every node"));
    primary.Call({"CONFIG", "SET", "maxmemory-policy", "noeviction"});
  }
}

TEST_F(ClusterTest, AsksAllNodesAtOnceAndFollowsSlotsThatMove) {
  const std::vector<int64_t> sample = kTable.Sample(600, 0);
  ABSL_ASSERT_OK(kTable.Read(*store_, sample));
  EXPECT_EQ(cluster_.Statistic("errorstat_MOVED:count="), 0);
  std::vector<int64_t> shares;
  for (int shard = 0; shard < 3; ++shard) {
    shares.push_back(cluster_.primary(shard).RowsServed());
    EXPECT_GT(shares.back(), 100);
  }

  // Whichever node is silent, the next one gets all its commands meanwhile.
  for (int silent = 0; silent < 3; ++silent) {
    const TestServer& next = cluster_.primary((silent + 1) % 3);
    const int64_t goal = next.RowsServed() + shares[(silent + 1) % 3];
    cluster_.primary(silent).Pause();
    auto read = std::async(std::launch::async, [&] { return kTable.Read(*store_, sample); });
    Await("the other nodes' rows", [&] { return next.RowsServed() >= goal; });
    EXPECT_EQ(read.wait_for(0s), std::future_status::timeout);
    cluster_.primary(silent).Resume();
    ABSL_EXPECT_OK(read.get());
  }

  const std::vector<std::string> keys = cluster_.Keys();
  const TestCluster::Move move = cluster_.BeginMove(keys[0]);
  ABSL_EXPECT_OK(kTable.Write(*store_));
  ABSL_EXPECT_OK(kTable.Read(*store_));
  EXPECT_GT(cluster_.Statistic("errorstat_ASK:count="), 0);
  EXPECT_EQ(cluster_.Statistic("errorstat_MOVED:count="), 0);
  cluster_.FinishMove(move);
  ABSL_EXPECT_OK(kTable.Read(*store_));
  EXPECT_GT(cluster_.Statistic("errorstat_MOVED:count="), 0);
  Await("the client to learn the slot's new node", [&] {
    const int64_t before = cluster_.Statistic("errorstat_MOVED:count=");
    ABSL_EXPECT_OK(kTable.Read(*store_, sample));
    return cluster_.Statistic("errorstat_MOVED:count=") == before;
  });

  {
    const Traffic traffic = ReadFrom(store_);
    for (size_t i = 1; i < keys.size(); i += 2) {
      const TestCluster::Move next = cluster_.BeginMove(keys[i]);
      traffic.AwaitSuccesses(8);
      cluster_.FinishMove(next);
    }
    traffic.AwaitSuccesses(50);
    EXPECT_EQ(traffic.failures(), 0);
  }
  ABSL_ASSERT_OK(store_->Erase(kTable.name, kTable.rows));
  EXPECT_THAT(cluster_.Keys(), testing::IsEmpty());
}

TEST_F(ClusterTest, KeepsWhatWasWrittenAndRecoversWhenTheSeedIsKilled) {
  const Traffic impatient = ReadFrom(ConnectImpatiently(cluster_.url(), /*cache_bytes=*/256 << 10));
  const Traffic patient = ReadFrom(store_);
  impatient.AwaitSuccesses(50);
  const MadeUpTable latest = {.name = "latest", .rows = 6000, .row_bytes = 256};
  ABSL_ASSERT_OK(latest.Write(*store_));

  cluster_.primary(0).Kill();
  const MadeUpTable during = {.name = "during", .rows = 6000, .row_bytes = 256};
  auto write = std::async(std::launch::async, [&] { return during.Write(*store_); });
  impatient.AwaitFailure();
  cluster_.FailOver(0);
  impatient.AwaitSuccesses(200);
  patient.AwaitSuccesses(50);
  EXPECT_EQ(patient.failures(), 0);
  ABSL_EXPECT_OK(write.get());
  ABSL_EXPECT_OK(latest.Read(*store_));
  ABSL_EXPECT_OK(during.Read(*store_));
}

TEST_F(ClusterTest, SurvivesNodesThatHang) {
  const std::shared_ptr<RowStore> store = ConnectImpatiently(cluster_.url());
  cluster_.replica(2).Pause();
  Await("a write to miss its replica", [&] {
    const absl::Status status = kTable.Write(*store);
    EXPECT_FALSE(status.ok());
    return testing::Value(status, Refuses("0 of its 1 replicas confirmed a write"));
  });
  cluster_.replica(2).Resume();
  ABSL_ASSERT_OK(kTable.Write(*store_));

  const Traffic traffic = ReadFrom(store);
  traffic.AwaitSuccesses(50);
  cluster_.primary(1).Pause();
  traffic.AwaitFailure();
  cluster_.FailOver(1);
  traffic.AwaitSuccesses(200);
}

}  // namespace
}  // namespace regraft
