#ifndef REGRAFT_SERVING_SERVICE_BYTE_BUDGET_H_
#define REGRAFT_SERVING_SERVICE_BYTE_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "regraft/serving/service/overload.h"

namespace regraft::serving {

// Bounds the bytes of all the requests and answers in hand, which the limits on each and on their
// number would let reach many gigabytes. Thread-safe.
class ByteBudget {
 public:
  // One request's share, which it gives back when it goes. Not thread-safe.
  class Hold {
   public:
    explicit Hold(ByteBudget& budget) : budget_(&budget) {}
    Hold(Hold&& other) noexcept : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
    Hold& operator=(Hold&& other) noexcept {
      std::swap(budget_, other.budget_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Hold() { budget_->left_ += bytes_; }

    // An overload if there is no room.
    absl::Status Grow(int64_t bytes) {
      bytes_ += bytes;
      if ((budget_->left_ -= bytes) >= 0) return absl::OkStatus();
      return OverloadError(
          "the server holds as many bytes of requests and answers as it may; try again later");
    }

   private:
    ByteBudget* budget_;
    int64_t bytes_ = 0;
  };

  explicit ByteBudget(int64_t bytes) : left_(bytes) {}

 private:
  std::atomic<int64_t> left_;
};

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_SERVICE_BYTE_BUDGET_H_
