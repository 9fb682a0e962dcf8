#ifndef REGRAFT_SERVING_BATCHING_WORKERS_H_
#define REGRAFT_SERVING_BATCHING_WORKERS_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace regraft {

// The threads that run models. Several batchers may share them, and then take turns. Thread-safe.
class Workers {
 public:
  // `count` is at least 1. Each has libtorch's intra-op threads besides.
  explicit Workers(int count);

  // Finishes all tasks first, so no task may destroy this.
  ~Workers();

  int count() const { return static_cast<int>(threads_.size()); }

  // Tasks start in order.
  void Schedule(std::function<void()> task) { Schedule(std::move(task), nullptr); }

 private:
  friend class Batcher;

  struct Task {
    std::function<void()> run;
    const void* owner;
  };

  void Schedule(std::function<void()> task, const void* owner);

  // Drops the owner's tasks that have not started, and gives their number.
  int Withdraw(const void* owner);

  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  bool is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace regraft

#endif  // REGRAFT_SERVING_BATCHING_WORKERS_H_
