#ifndef REGRAFT_GRAPH_TILES_PLANS_H_
#define REGRAFT_GRAPH_TILES_PLANS_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/tiles/plan.h"

namespace regraft::tiles {

// A program's plans, made as calls turn out to share entries. Thread-safe.
//
// A call may use any plan whose entries it shares, so it never needs a new one. The first few
// patterns are planned on sight, by the call that has them, and no other call waits for that. Later
// ones must recur for longer and longer, and what is planned then is what those calls had in
// common. So columns that agree by chance neither keep the planner busy nor hide the real pattern.
class Plans {
 public:
  // No more are kept. The one that was used longest ago goes.
  static constexpr size_t kMaxPlans = 8;

  // `program` has been through OptimizeLayers. Null where Executable::Create gives nothing.
  static std::unique_ptr<const Plans> Create(Program program, std::vector<std::string> disabled);

  // The best for a call. Of the inputs that are `given_once`, only one sample is read here.
  std::shared_ptr<const Plan> For(absl::Span<const void* const> inputs,
                                  absl::Span<const bool> given_once, int64_t samples) const;

 private:
  struct Entry {
    Sharing sharing;
    std::shared_ptr<const Plan> plan;  // The usual one, if the sharing gains nothing.
    int64_t last_use = 0;
  };

  Plans() = default;

  std::shared_ptr<const Plan> Make(Sharing sharing) const;
  std::shared_ptr<const Plan> Choose(const Sharing& found) const;

  Program program_;
  std::vector<std::string> disabled_;
  std::vector<Buffer> inputs_;
  std::shared_ptr<const Plan> usual_;
  int64_t min_samples_ = INT64_MAX;  // With fewer, the search could take 1% of the call.

  mutable std::mutex mutex_;
  mutable std::vector<Entry> entries_;
  mutable Sharing wanted_;  // By all of the latest calls that had no plan of their own.
  mutable int64_t calls_ = 0;
  mutable int64_t misses_ = 0;
  mutable int64_t plans_made_ = 0;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_PLANS_H_
