#ifndef REGRAFT_SPARSE_VALKEY_RETRIES_H_
#define REGRAFT_SPARSE_VALKEY_RETRIES_H_

#include <chrono>

#include "absl/status/status.h"
#include "regraft/sparse/valkey/address.h"

namespace regraft::valkey {

// Paces the rounds of one call until its deadline, and remembers why they failed.
class Retries {
 public:
  explicit Retries(std::chrono::milliseconds timeout) : timeout_(timeout) {}

  Clock::time_point deadline() const { return deadline_; }

  // How long to wait for a silent node. Leaving it at half time leaves time to ask the one that has
  // replaced it.
  Clock::duration patience() const { return Clock::duration(timeout_) / 2; }

  // Whether there is time for another round, as there always is for the first. It may pause first.
  bool NextRound();

  // Records `error` if it may pass, and returns whether it may.
  bool Note(const absl::Status& error);

  // The error of a call that is out of time.
  absl::Status GiveUp() const;

 private:
  const std::chrono::milliseconds timeout_;
  const Clock::time_point deadline_ = Clock::now() + timeout_;
  int rounds_ = 0;
  std::chrono::milliseconds pause_{1};
  absl::Status setback_;
};

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_RETRIES_H_
