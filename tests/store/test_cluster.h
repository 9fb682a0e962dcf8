#ifndef REGRAFT_TESTS_STORE_TEST_CLUSTER_H_
#define REGRAFT_TESTS_STORE_TEST_CLUSTER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "regraft/tests/store/test_server.h"

namespace regraft {

// A real cluster of three shards, each a primary and a replica. A replica takes over only when a
// test asks for it, so a stall of a busy machine changes no roles.
class TestCluster {
 public:
  static constexpr int kShards = 3;

  // A slot on its way from one shard to the next.
  struct Move {
    std::string slot;
    int from;
    int to;
  };

  TestCluster();

  // The first shard's first primary.
  std::string url() const { return url_; }
  TestServer& primary(int shard) { return *primaries_[shard]; }
  TestServer& replica(int shard) { return *replicas_[shard]; }

  // The sum over the primaries.
  int64_t Statistic(std::string_view label) const;
  int64_t RowsServed() const { return Statistic("cmdstat_getrange:calls="); }
  std::vector<std::string> Keys() const;

  // Waits until all nodes know the same slots and every replica, and replicas have all the keys.
  void AwaitAgreement();

  // Waits until the replica has taken the place of a primary that was killed or paused.
  void FailOver(int shard);

  // Moves the keys of the slot that `key` is in. Until FinishMove, their old node answers ASK.
  Move BeginMove(const std::string& key);
  void FinishMove(const Move& move);

 private:
  std::array<std::unique_ptr<TestServer>, kShards> primaries_;
  std::array<std::unique_ptr<TestServer>, kShards> replicas_;
  std::string url_;
};

}  // namespace regraft

#endif  // REGRAFT_TESTS_STORE_TEST_CLUSTER_H_
