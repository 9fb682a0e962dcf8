#include "regraft/tools/cli/bench_callers.h"

#include <atomic>
#include <chrono>
#include <cstdint>

#include "gmock/gmock.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft::cli {
namespace {

using ::testing::ElementsAre;

// Its clock moves only when a test says so.
class CallersTest : public testing::Test {
 protected:
  Callers For(int count, double seconds) {
    return {.count = count,
            .seconds = seconds,
            .prepare = [this] { ++prepared_, seconds_ += 1000; },
            .now = [this] { return Callers::Clock::time_point(std::chrono::seconds(seconds_)); }};
  }

  std::atomic<int64_t> seconds_ = 0;
  std::atomic<int> prepared_ = 0;
};

TEST_F(CallersTest, TimesEachCallUntilTheTimeIsUp) {
  const Timings timings = TimeCalls(For(1, 4), [&](size_t number) {
                            seconds_ += number == 0 ? 3 : 2;
                            return absl::OkStatus();
                          }).value();
  EXPECT_THAT(timings.latencies, ElementsAre(2e6, 3e6));
  EXPECT_EQ(timings.seconds, 5);
}

TEST_F(CallersTest, GivesAllCallersTheSameTimeOnceAllAreReady) {
  const Timings timings = TimeCalls(For(50, 1000), [&](size_t) {
                            EXPECT_EQ(prepared_, 50);
                            ++seconds_;
                            return absl::OkStatus();
                          }).value();
  // When the time is up, each of the others may have one call under way.
  EXPECT_GE(timings.latencies.size(), 1000u);
  EXPECT_LT(timings.latencies.size(), 1050u);
  EXPECT_EQ(timings.seconds, timings.latencies.size());
}

TEST_F(CallersTest, MakesOneCallInAllIfThereIsNoTime) {
  EXPECT_EQ(TimeCalls(For(50, 0), [](size_t) { return absl::OkStatus(); })->latencies.size(), 1u);
}

TEST_F(CallersTest, StopsAllAtAnErrorThoughTheTimeIsNeverUp) {
  const auto fail_once = [](size_t number) {
    return number == 100 ? absl::InternalError("broken") : absl::OkStatus();
  };
  EXPECT_THAT(TimeCalls(For(8, 1), fail_once), Refuses("broken"));
}

}  // namespace
}  // namespace regraft::cli
