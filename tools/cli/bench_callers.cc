#include "regraft/tools/cli/bench_callers.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <latch>
#include <new>
#include <thread>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft::cli {
namespace {

using Clock = Callers::Clock;
using Microseconds = std::chrono::duration<double, std::micro>;
using Seconds = std::chrono::duration<double>;

class Measurement {
 public:
  Measurement(const Callers& callers, absl::FunctionRef<absl::Status(size_t)> call)
      : callers_(callers), call_(call), records_(callers.count) {}

  absl::StatusOr<Timings> Run() {
    ABSL_RETURN_IF_ERROR(RunThreads());
    Timings timings;
    for (const Record& record : records_) {
      if (record.out_of_memory) {
        return absl::ResourceExhaustedError("the process is out of memory; use fewer --callers");
      }
      ABSL_RETURN_IF_ERROR(record.status);
      if (record.latencies.empty()) continue;
      timings.latencies.insert(timings.latencies.end(), record.latencies.begin(),
                               record.latencies.end());
      timings.seconds = std::max(timings.seconds, Seconds(record.end - start_).count());
    }
    std::ranges::sort(timings.latencies);
    return timings;
  }

 private:
  // What one caller did, on a cache line of its own.
  struct alignas(64) Record {
    std::vector<double> latencies;
    Clock::time_point end;
    absl::Status status;
    bool out_of_memory = false;
  };

  // A caller other than the first. These take turns to prepare and to end, since OpenMP registers
  // each under a lock that spins, on which thousands at once take many seconds.
  struct Other {
    std::latch may_prepare{1};
    std::latch prepared{1};
    std::latch may_end{1};
    std::thread thread;
  };

  absl::Status RunThreads() {
    std::vector<Other> others(callers_.count - 1);
    size_t started = 0;
    try {
      for (; started < others.size(); ++started) {
        others[started].thread =
            std::thread([&, started] { Serve(others[started], records_[started + 1]); });
      }
    } catch (const std::exception& error) {
      stopped_ = true;
      for (size_t i = 0; i < started; ++i) {
        others[i].may_prepare.count_down();
        others[i].thread.join();
      }
      return absl::ResourceExhaustedError(absl::StrCat(
          "cannot start more than ", started + 1, " of the ", callers_.count, " threads: ",
          error.what(), "; use fewer --callers, or raise the limits on threads and memory"));
    }
    callers_.prepare();
    for (Other& other : others) {
      other.may_prepare.count_down();
      other.prepared.wait();
    }
    start_ = callers_.now();
    go_.count_down();
    Call(records_[0], /*at_least_once=*/true);
    for (Other& other : others) {
      other.may_end.count_down();
      other.thread.join();
    }
    return absl::OkStatus();
  }

  // Does nothing until all threads have started, since there may be no memory left if they cannot.
  void Serve(Other& self, Record& record) {
    self.may_prepare.wait();
    if (stopped_) return;
    callers_.prepare();
    self.prepared.count_down();
    go_.wait();
    Call(record, /*at_least_once=*/false);
    self.may_end.wait();
  }

  void Call(Record& record, bool at_least_once) {
    const auto deadline = start_ + Seconds(callers_.seconds);
    try {
      for (; !stopped_ && (at_least_once || callers_.now() < deadline); at_least_once = false) {
        const size_t number = next_++;
        const Clock::time_point start = callers_.now();
        record.status = call_(number);
        record.end = callers_.now();
        record.latencies.push_back(Microseconds(record.end - start).count());
        if (!record.status.ok()) stopped_ = true;
      }
    } catch (const std::bad_alloc&) {
      record.out_of_memory = true;
      stopped_ = true;
    }
  }

  const Callers& callers_;
  const absl::FunctionRef<absl::Status(size_t)> call_;
  std::vector<Record> records_;
  std::latch go_{1};
  Clock::time_point start_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

absl::StatusOr<Timings> TimeCalls(const Callers& callers,
                                  absl::FunctionRef<absl::Status(size_t)> call) {
  return Measurement(callers, call).Run();
}

}  // namespace regraft::cli
