#ifndef REGRAFT_SPARSE_VALKEY_TOPOLOGY_H_
#define REGRAFT_SPARSE_VALKEY_TOPOLOGY_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/valkey/address.h"
#include "regraft/sparse/valkey/commands.h"
#include "regraft/sparse/valkey/connection.h"
#include "regraft/sparse/valkey/node.h"

namespace regraft::valkey {

// One node's view of the cluster at one time. A single server has every slot.
struct SlotMap {
  std::array<Node*, kSlots> primaries = {};  // Null for a slot that nobody serves.
  std::vector<std::shared_ptr<Node>> nodes;  // With the replicas.
};

// Keeps track of which node serves which slot. Thread-safe. It has no thread of its own: a caller
// that finds the map stale renews it, while the others go on with the old one.
class Topology {
 public:
  // Asks the node at `seed` until it answers or `timeout` has passed.
  static absl::StatusOr<std::unique_ptr<Topology>> Discover(const Address& seed,
                                                            const Credentials& credentials,
                                                            std::chrono::milliseconds timeout);

  // Spends at most half of the time left on renewing the map.
  std::shared_ptr<const SlotMap> Current(Clock::time_point deadline);

  void MarkStale() { stale_ = true; }

  // The node that `source` calls `address`, where an empty host means its own.
  std::shared_ptr<Node> NodeAt(Address address, const Node& source);

 private:
  Topology(const Address& seed, const Credentials& credentials);

  absl::Status Renew(Clock::time_point deadline);
  absl::StatusOr<std::shared_ptr<const SlotMap>> Ask(const std::shared_ptr<Node>& node,
                                                     Clock::time_point deadline);
  absl::StatusOr<std::shared_ptr<const SlotMap>> Parse(const redisReply& reply,
                                                       const std::shared_ptr<Node>& source);

  const Credentials credentials_;
  const std::shared_ptr<Node> seed_;
  std::atomic<bool> stale_ = false;

  std::mutex renewal_mutex_;  // Taken before `mutex_`, and guards the next two.
  Clock::time_point next_renewal_;
  size_t renewals_ = 0;

  std::mutex mutex_;
  std::shared_ptr<const SlotMap> map_;
  std::map<std::string, std::shared_ptr<Node>> nodes_;  // By address.
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_TOPOLOGY_H_
