#include "regraft/sparse/valkey/node.h"

#include "absl/strings/str_cat.h"

namespace regraft::valkey {

absl::Status Node::Blame(const absl::Status& status) const {
  return {status.code(),
          absl::StrCat("the store at ", address_.ToString(), ": ", status.message())};
}

absl::StatusOr<std::unique_ptr<Connection>> Node::Borrow(Clock::time_point deadline) {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }
  return Connection::Open(address_, credentials_, deadline);
}

void Node::Return(std::unique_ptr<Connection> connection, const absl::Status& outcome) {
  suspect_ = !outcome.ok();
  const std::lock_guard lock(mutex_);
  if (outcome.ok()) {
    idle_.push_back(std::move(connection));
  } else {
    idle_.clear();
  }
}

}  // namespace regraft::valkey
