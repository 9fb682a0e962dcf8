#ifndef REGRAFT_SPARSE_VALKEY_NODE_H_
#define REGRAFT_SPARSE_VALKEY_NODE_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/valkey/address.h"
#include "regraft/sparse/valkey/connection.h"

namespace regraft::valkey {

// One server and the idle connections to it. Thread-safe: each caller borrows a connection of its
// own, so there are at most as many as there have been callers at once.
class Node {
 public:
  Node(Address address, Credentials credentials)
      : address_(std::move(address)), credentials_(std::move(credentials)) {}

  const Address& address() const { return address_; }

  // `status`, with this node's address in front of its message.
  absl::Status Blame(const absl::Status& status) const;

  absl::StatusOr<std::unique_ptr<Connection>> Borrow(Clock::time_point deadline);

  // Ends a loan, also one that Borrow refused. After a failure every idle connection is closed
  // too, since they most likely share its fate.
  void Return(std::unique_ptr<Connection> connection, const absl::Status& outcome);

  // Whether the latest loan failed.
  bool suspect() const { return suspect_; }

  // How many replicas the cluster counts on to take over from this node.
  int replicas() const { return replicas_; }
  void set_replicas(int count) { replicas_ = count; }

 private:
  const Address address_;
  const Credentials credentials_;
  std::atomic<bool> suspect_ = false;
  std::atomic<int> replicas_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_NODE_H_
