#include "regraft/graph/tiles/plans.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "regraft/graph/tiles/packed_layers.h"

namespace regraft::tiles {
namespace {

// Fewer rows often agree by chance.
constexpr int64_t kMinSamples = 4;

// In multiply-adds, which take a sixteenth of a cycle.
constexpr int64_t kWorkPerProbe = 16;
constexpr int64_t kWorkPerSearch = 512;

// How many calls must lack a plan before the next is made.
int64_t Patience(int64_t plans_made) {
  constexpr int64_t kOnSight = 4;
  constexpr int64_t kMaxDoublings = 10;
  return int64_t{1} << std::clamp<int64_t>(plans_made + 1 - kOnSight, 0, kMaxDoublings);
}

bool IsEmpty(const Sharing& sharing) { return std::ranges::all_of(sharing, &Runs::empty); }

}  // namespace

std::unique_ptr<const Plans> Plans::Create(Program program, std::vector<std::string> disabled) {
  if (!program.IsInBounds()) return nullptr;
  PackLayers(program);
  std::unique_ptr<Plans> plans(new Plans);
  plans->usual_ = Plan::Plain(program, disabled);
  if (!plans->usual_) return nullptr;
  if (!program.is_batched || absl::c_contains(disabled, kShareWork)) return plans;

  int64_t search = 0;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.kind != Buffer::Kind::kInput) continue;
    plans->inputs_.push_back(buffer);
    search += kWorkPerSearch + kWorkPerProbe * std::min(buffer.sample_stride, kMaxProbes);
  }
  plans->program_ = std::move(program);
  plans->disabled_ = std::move(disabled);
  // The model itself may spread a value over the batch.
  if (std::ranges::count(plans->inputs_, 0, &Buffer::sample_stride) > 0)
    plans->usual_ = plans->Make(Sharing(plans->inputs_.size()));
  plans->min_samples_ = std::max(kMinSamples, 100 * search / (plans->usual_->work() + 1));
  return plans;
}

std::shared_ptr<const Plan> Plans::For(absl::Span<const void* const> inputs,
                                       absl::Span<const bool> given_once, int64_t samples) const {
  if (samples < min_samples_) return usual_;
  Sharing found(inputs_.size());
  for (const Buffer& input : inputs_) {
    if (input.sample_stride == 0) continue;
    found[input.port] = given_once[input.port] ? Runs{{0, input.size}}
                                               : EqualColumns(inputs[input.port], samples,
                                                              input.size, input.entry_bytes);
  }
  return IsEmpty(found) ? usual_ : Choose(found);
}

std::shared_ptr<const Plan> Plans::Make(Sharing sharing) const {
  std::shared_ptr<const Plan> plan = Plan::Shared(program_, std::move(sharing), disabled_);
  // A smaller gain is within the error of the estimate.
  return plan && plan->work() < usual_->work() - usual_->work() / 32 ? plan : usual_;
}

std::shared_ptr<const Plan> Plans::Choose(const Sharing& found) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Plan> best = usual_;
  ++calls_;
  for (Entry& entry : entries_) {
    if (Intersect(entry.sharing, found) != entry.sharing) continue;
    entry.last_use = calls_;
    if (entry.plan->work() < best->work()) best = entry.plan;
  }
  const auto is_planned = [&](const Sharing& sharing) {
    return IsEmpty(sharing) || std::ranges::count(entries_, sharing, &Entry::sharing) > 0;
  };
  if (is_planned(found)) return best;
  if (!wanted_.empty()) wanted_ = Intersect(wanted_, found);
  if (is_planned(wanted_)) wanted_ = found;
  if (++misses_ < Patience(plans_made_)) return best;

  // Until it is made, the entry tells other calls not to make it too.
  const Sharing sharing = std::exchange(wanted_, {});
  misses_ = 0;
  ++plans_made_;
  if (entries_.size() == kMaxPlans)
    entries_.erase(std::ranges::min_element(entries_, {}, &Entry::last_use));
  entries_.push_back({sharing, usual_, calls_});
  lock.unlock();
  const std::shared_ptr<const Plan> made = Make(sharing);
  lock.lock();
  const auto entry = std::ranges::find(entries_, sharing, &Entry::sharing);
  if (entry != entries_.end()) entry->plan = made;
  return made->work() < best->work() ? made : best;
}

}  // namespace regraft::tiles
