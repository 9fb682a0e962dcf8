#ifndef REGRAFT_TESTS_STORE_TRAFFIC_H_
#define REGRAFT_TESTS_STORE_TRAFFIC_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/tests/store/test_server.h"

namespace regraft {

// A store whose calls give up soon, and so, on a busy machine, may its first tries to connect.
inline std::shared_ptr<RowStore> ConnectImpatiently(const std::string& url,
                                                    size_t cache_bytes = 0) {
  const ValkeyOptions options = {.cache_bytes = cache_bytes,
                                 .deadline = std::chrono::milliseconds(500)};
  absl::StatusOr<std::shared_ptr<RowStore>> store;
  Await("a connection", [&] { return (store = ConnectValkey(url, options)).ok(); });
  return *store;
}

// Makes requests from several threads for as long as it lives, up to a limit in count and in time.
// A request gets its number and checks its own answer. It may fail only as an outage would.
class Traffic {
 public:
  explicit Traffic(const std::function<absl::Status(int)>& request) {
    const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(3);
    for (int i = 0; i < kThreads; ++i) {
      threads_.emplace_back([this, request, end](const std::stop_token& stop) {
        while (!stop.stop_requested() && started_ < kMaxRequests &&
               std::chrono::steady_clock::now() < end) {
          const absl::Status status = request(started_++);
          EXPECT_TRUE(status.ok() || absl::IsUnavailable(status) ||
                      absl::IsDeadlineExceeded(status))
              << status;
          ++(status.ok() ? successes_ : failures_);
          std::this_thread::sleep_for(std::chrono::milliseconds(2));  // The servers need a core.
        }
      });
    }
  }

  int failures() const { return failures_; }

  void AwaitSuccesses(int count) const {
    const int goal = successes_ + count;
    Await("requests to succeed", [&] { return successes_ >= goal; });
  }

  void AwaitFailure() const {
    const int before = failures_;
    Await("a request to fail", [&] { return failures_ > before; });
  }

 private:
  static constexpr int kThreads = 4;
  static constexpr int kMaxRequests = 400'000;

  std::atomic<int> started_ = 0;
  std::atomic<int> successes_ = 0;
  std::atomic<int> failures_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace regraft

#endif  // REGRAFT_TESTS_STORE_TRAFFIC_H_
