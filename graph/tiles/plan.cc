#include "regraft/graph/tiles/plan.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "regraft/graph/tiles/share_work.h"

namespace regraft::tiles {
namespace {

std::optional<Executable> Finish(Program program, DisabledPasses disabled) {
  OptimizeSteps(program, disabled);
  return Executable::Create(std::move(program));
}

}  // namespace

std::shared_ptr<const Plan> Plan::Plain(Program program, DisabledPasses disabled) {
  std::optional<Executable> each = Finish(std::move(program), disabled);
  if (!each) return nullptr;
  return std::make_shared<const Plan>(Sharing(), std::nullopt, *std::move(each), Dims());
}

std::shared_ptr<const Plan> Plan::Shared(const Program& program, Sharing sharing,
                                         DisabledPasses disabled) {
  SharedWork work = ShareWork(program, sharing);
  Dims starts = {0};
  for (const int64_t size : work.carried)
    starts.push_back(starts.back() + Lines(size) * kLineFloats);
  std::optional<Executable> once = Finish(std::move(work.once), disabled);
  std::optional<Executable> each = Finish(std::move(work.each), disabled);
  if (!once || !each || starts.back() > kMaxScratchFloats) return nullptr;
  return std::make_shared<const Plan>(std::move(sharing), std::move(once), *std::move(each),
                                      std::move(starts));
}

Plan::Plan(Sharing sharing, std::optional<Executable> once, Executable each, Dims carried)
    : sharing_(std::move(sharing)),
      once_(std::move(once)),
      each_(std::move(each)),
      carried_(std::move(carried)) {
  if (once_) parts_ = once_->parts();
  for (Executable::Part& part : parts_) part.label += ", once";
  parts_.insert(parts_.end(), each_.parts().begin(), each_.parts().end());
}

bool Plan::Run(const Executable::Call& call) const {
  if (!once_) return each_.Run(call);
  const ScratchPool::Lease memory(*scratch_, carried_.back());
  absl::InlinedVector<float*, 16> carried;
  for (size_t i = 0; i + 1 < carried_.size(); ++i) carried.push_back(memory.data() + carried_[i]);
  const size_t once_parts = call.times.empty() ? 0 : once_->parts().size();
  if (!once_->Run({call.inputs, carried, 1, call.team, call.is_live, call.times.first(once_parts),
                   call.updates}))
    return false;
  absl::InlinedVector<const void*, 32> inputs(call.inputs.begin(), call.inputs.end());
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  return each_.Run({inputs, call.outputs, call.samples, call.team, call.is_live,
                    call.times.subspan(once_parts), call.updates});
}

}  // namespace regraft::tiles
