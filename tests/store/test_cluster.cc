#include "regraft/tests/store/test_cluster.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace regraft {
namespace {

constexpr int kSlots = 16384;

std::unique_ptr<TestServer> NewNode() {
  return std::make_unique<TestServer>(std::vector<std::string>{
      "--cluster-enabled", "yes", "--cluster-node-timeout", "2000", "--cluster-replica-no-failover",
      "yes", "--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no"});
}

std::string IdOf(const TestServer& node) { return node.Call({"CLUSTER", "MYID"}); }

bool Says(const TestServer& node, const std::vector<std::string>& command, std::string_view text) {
  return absl::StrContains(node.Call(command), text);
}

}  // namespace

TestCluster::TestCluster() {
  std::vector<const TestServer*> nodes;
  for (int shard = 0; shard < kShards; ++shard) {
    primaries_[shard] = NewNode();
    replicas_[shard] = NewNode();
    primary(shard).Call({"CLUSTER", "SET-CONFIG-EPOCH", absl::StrCat(shard + 1)});
    primary(shard).Call({"CLUSTER", "ADDSLOTSRANGE", absl::StrCat(kSlots * shard / kShards),
                         absl::StrCat(kSlots * (shard + 1) / kShards - 1)});
    for (const TestServer* node : {&primary(shard), &replica(shard)}) {
      for (const TestServer* other : nodes) {
        node->Call({"CLUSTER", "MEET", "127.0.0.1", other->port(), other->bus_port()});
      }
      nodes.push_back(node);
    }
  }
  url_ = primary(0).url();
  for (int shard = 0; shard < kShards; ++shard) {
    const std::string id = IdOf(primary(shard));
    Await("nodes to meet", [&] { return Says(replica(shard), {"CLUSTER", "SLOTS"}, id); });
    replica(shard).Call({"CLUSTER", "REPLICATE", id});
  }
  AwaitAgreement();
}

void TestCluster::AwaitAgreement() {
  for (int shard = 0; shard < kShards; ++shard) {
    const std::string id = IdOf(replica(shard));
    Await("a replica to catch up", [&] {
      return Says(primary(0), {"CLUSTER", "SLOTS"}, id) &&
             Says(primary(shard), {"INFO", "replication"}, "state=online") &&
             replica(shard).Call({"DBSIZE"}) == primary(shard).Call({"DBSIZE"});
    });
  }
  for (int shard = 0; shard < kShards; ++shard) {
    for (const TestServer* node : {&primary(shard), &replica(shard)}) {
      Await("the nodes to agree", [&] {
        return node->Call({"CLUSTER", "SLOTS"}) == primary(0).Call({"CLUSTER", "SLOTS"}) &&
               Says(*node, {"CLUSTER", "INFO"}, "cluster_state:ok");
      });
    }
  }
}

int64_t TestCluster::Statistic(std::string_view label) const {
  int64_t sum = 0;
  for (const auto& node : primaries_) sum += node->Statistic(label);
  return sum;
}

std::vector<std::string> TestCluster::Keys() const {
  std::vector<std::string> keys;
  for (const auto& node : primaries_) {
    for (std::string& key : node->CallForList({"KEYS", "*"})) keys.push_back(std::move(key));
  }
  std::ranges::sort(keys);
  return keys;
}

void TestCluster::FailOver(int shard) {
  replica(shard).Call({"CONFIG", "SET", "cluster-replica-no-failover", "no"});
  Await("an election", [&] { return Says(replica(shard), {"ROLE"}, "master"); });
  std::swap(primaries_[shard], replicas_[shard]);
}

TestCluster::Move TestCluster::BeginMove(const std::string& key) {
  const std::string slot = primary(0).Call({"CLUSTER", "KEYSLOT", key});
  for (int from = 0; from < kShards; ++from) {
    const std::vector<std::string> keys =
        primary(from).CallForList({"CLUSTER", "GETKEYSINSLOT", slot, "1000"});
    if (keys.empty()) continue;
    const int to = (from + 1) % kShards;
    primary(to).Call(
        {"CLUSTER", "SETSLOT", slot, "IMPORTING", IdOf(primary(from)), "TIMEOUT", "60000"});
    primary(from).Call(
        {"CLUSTER", "SETSLOT", slot, "MIGRATING", IdOf(primary(to)), "TIMEOUT", "60000"});
    for (const std::string& moved : keys) {
      primary(from).Call({"MIGRATE", "127.0.0.1", primary(to).port(), moved, "0", "60000"});
    }
    return {slot, from, to};
  }
  throw std::runtime_error("no node has the key " + key);
}

void TestCluster::FinishMove(const Move& move) {
  const std::string id = IdOf(primary(move.to));
  for (int i = 0; i < kShards; ++i) {
    primary((move.to + i) % kShards)
        .Call({"CLUSTER", "SETSLOT", move.slot, "NODE", id, "TIMEOUT", "60000"});
  }
}

}  // namespace regraft
