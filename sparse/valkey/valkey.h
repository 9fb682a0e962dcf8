#ifndef REGRAFT_SPARSE_VALKEY_VALKEY_H_
#define REGRAFT_SPARSE_VALKEY_VALKEY_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/row_store.h"

namespace regraft {

struct ValkeyOptions {
  // The most memory that the cache of hot rows takes, its index included. 0 turns it off.
  size_t cache_bytes = size_t{256} << 20;
  // How long connecting or a call may take, with all its retries. Write and Erase work in steps of
  // a few megabytes or a few thousand keys, and each step has this long.
  std::chrono::milliseconds deadline = std::chrono::seconds(5);
  // Those left unset come from REGRAFT_STORE_USER and REGRAFT_STORE_PASSWORD.
  std::optional<std::string> user;
  std::optional<std::string> password;
};

// Connects to `redis://HOST:PORT`, which is a single server or any node of a cluster. Many threads
// and models may share the result, and with it the cache.
//
// Connecting waits until the deadline for a node that is down, silent or not ready. It fails at
// once on wrong credentials, on a server that is no store, and on a cluster that has not been
// created.
//
// A call follows redirections and retries until its deadline. After one fails, later ones find the
// cluster as it is then. Write returns once the replicas have the rows too.
absl::StatusOr<std::shared_ptr<RowStore>> ConnectValkey(std::string_view url,
                                                        const ValkeyOptions& options = {});

}  // namespace regraft

#endif  // REGRAFT_SPARSE_VALKEY_VALKEY_H_
