#ifndef REGRAFT_TOOLS_CLI_BENCH_CALLERS_H_
#define REGRAFT_TOOLS_CLI_BENCH_CALLERS_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace regraft::cli {

// Threads that make calls at the same time. The first is the calling thread.
struct Callers {
  using Clock = std::chrono::steady_clock;

  int count = 1;
  double seconds = 0;
  std::function<void()> prepare = [] {};  // Runs on each thread before the time starts.
  std::function<Clock::time_point()> now = Clock::now;
};

struct Timings {
  std::vector<double> latencies;  // Of every call, in microseconds and in rising order.
  double seconds = 0;             // Until the last call ended.
};

// Times `call`, which gets the numbers from 0 up. The time starts once all the callers are ready,
// and is the same for all: no call starts after it, but one at least is made. An error stops all.
absl::StatusOr<Timings> TimeCalls(const Callers& callers,
                                  absl::FunctionRef<absl::Status(size_t)> call);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_BENCH_CALLERS_H_
