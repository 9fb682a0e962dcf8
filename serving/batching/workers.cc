#include "regraft/serving/batching/workers.h"

#include <utility>

#include "ATen/Parallel.h"
#include "absl/log/check.h"

namespace regraft {

Workers::Workers(int count) {
  CHECK_GE(count, 1) << "there must be a worker";
  for (int i = 0; i < count; ++i) threads_.emplace_back([this] { Work(); });
}

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
}

void Workers::Schedule(std::function<void()> task, const void* owner) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back({std::move(task), owner});
  }
  changed_.notify_one();
}

int Workers::Withdraw(const void* owner) {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(
      std::erase_if(tasks_, [&](const Task& task) { return task.owner == owner; }));
}

void Workers::Work() {
  at::init_num_threads();  // Or else MKL takes every core, whatever at::set_num_threads said.
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return is_stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front().run);
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace regraft
