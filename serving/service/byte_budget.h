#ifndef REGRAFT_SERVING_SERVICE_BYTE_BUDGET_H_
#define REGRAFT_SERVING_SERVICE_BYTE_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <utility>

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

    // False if there is no room, and then the request should be refused.
    [[nodiscard]] bool Grow(int64_t bytes) {
      bytes_ += bytes;
      return (budget_->left_ -= bytes) >= 0;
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
