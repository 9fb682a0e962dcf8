#include "regraft/sparse/valkey/retries.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_cat.h"

namespace regraft::valkey {
namespace {

// Enough for a connection that died while idle, then MOVED, then ASK. Later rounds pause first.
constexpr int kPromptRounds = 4;
constexpr std::chrono::milliseconds kLongestPause(100);

}  // namespace

bool Retries::NextRound() {
  if (++rounds_ > kPromptRounds) {
    std::this_thread::sleep_until(std::min(deadline_, Clock::now() + pause_));
    pause_ = std::min(2 * pause_, kLongestPause);
  }
  return rounds_ == 1 || Clock::now() < deadline_;
}

bool Retries::Note(const absl::Status& error) {
  const bool silence = absl::IsDeadlineExceeded(error);
  if (!silence && !absl::IsUnavailable(error)) return false;
  // The last round is often cut short, which says less than what came before.
  if (!silence || setback_.ok()) setback_ = error;
  return true;
}

absl::Status Retries::GiveUp() const {
  const absl::Status cause =
      setback_.ok() ? absl::DeadlineExceededError("the store's nodes kept redirecting a command")
                    : setback_;
  return {cause.code(),
          absl::StrCat(cause.message(), " (gave up after ", timeout_.count(), " ms)")};
}

}  // namespace regraft::valkey
