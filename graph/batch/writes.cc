#include "regraft/graph/batch/writes.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/batch/follow_axis.h"

namespace regraft::batch {
namespace {

using Kind = Flow::Kind;

// Drops what `flow` says of the entries, and keeps their layout.
void ForgetContents(Flow& flow) {
  if (flow.kind == Kind::kEnds || flow.kind == Kind::kCounts) {
    flow.kind = flow.kind == Kind::kEnds ? Kind::kSamples : Kind::kFixed;
    flow.apart = false;
  }
  if (flow.kind == Kind::kOffsets || flow.kind == Kind::kBags || flow.kind == Kind::kSize) {
    flow.kind = Kind::kLost;
  }
  if (flow.kind != Kind::kIds) flow.bags = {};
  flow.zero_if_empty = false;
  flow.uniform_axes = 0;
}

// The tensor that `value` is a view of or another name for, with the axis of that which `axis` is.
// Null if there is none.
std::pair<const ir::Value*, int64_t> Base(const ir::Value& value, int64_t axis) {
  const ops::Call call(value.producer());
  const std::optional<ops::AxisMaps> maps = ops::AxisMapsOf(value.producer(), value.index());
  if (!maps || (call.family() != ops::Family::kView && !call.IsInPlace(call.op()))) return {};
  const auto& [base, axes] = maps->front();
  const auto found = std::ranges::find(axes, axis);
  return {found == axes.end() ? nullptr : base, found - axes.begin()};
}

}  // namespace

void WriteTracker::Visit(const ir::Node& node, std::optional<Break>& broken) {
  const ir::Value* result = node.outputs().empty() ? nullptr : node.output();
  const Flow written = state_.Of(result);
  for (const ir::Value* target : aliases_.Writes(node)) {
    Sharers& sharers = sharers_[aliases_.GroupOf(target)];
    // Other values view that memory, so its layout must stay as it is.
    const Flow before = state_.Of(target);
    if (!before.AsNumbers().SameLayout(written.AsNumbers()) &&
        !TakeSamples(*target, written, sharers) && (!broken || broken->ignores_empty_samples)) {
      broken = Break{"writes samples into a tensor that has no batch axis",
                     before.ignores_empty_samples() && written.ignores_empty_samples()};
    }
    if (expanded_.contains(target) ? written.has_batch_axis() || sharers.repeats_for_samples
                                   : !before.has_batch_axis() && sharers.repeats_for_samples) {
      broken = Break{"writes to memory that all samples may share"};
    }
    for (const ir::Value* value : std::exchange(sharers.unwritten, {})) {
      ForgetContents(state_.flows[value]);
    }
    if (!broken && written.apart && result) continue;
    for (const ir::Value* value : std::exchange(sharers.apart, {})) {
      state_.flows[value].apart = false;
    }
  }
  for (const ir::Value* output : node.outputs()) {
    if (broken) state_.flows[output].apart = false;
    if (!aliases_.IsWritten(output)) continue;
    Sharers& sharers = sharers_[aliases_.GroupOf(output)];
    state_.written.insert(output);
    if (MayBeExpanded(node)) {
      expanded_.insert(output);
      sharers.repeats_for_samples |= state_.Of(output).has_batch_axis();
    }
    sharers.unwritten.push_back(output);
    sharers.apart.push_back(output);
    if (state_.Of(output).kind == Kind::kFixed) sharers.fixed.push_back(output);
  }
}

bool WriteTracker::MayBeExpanded(const ir::Node& node) const {
  const ops::Call call(node);
  if (call.Is(ops::Op::kExpand, ops::Op::kExpandAs)) return true;
  const ir::Value* self = node.arguments().empty() ? nullptr : node.argument(0).value();
  return expanded_.contains(self) && !call.Is(ops::Op::kContiguous) &&
         aliases_.GroupOf(self) == aliases_.GroupOf(node.output());
}

// In a static export, `zeros(4, 8)` is fixed until a write shows that its 4 is the batch. Then so
// it is for the tensors that it was cut from. Any other view of that memory is lost.
bool WriteTracker::TakeSamples(const ir::Value& target, const Flow& written, Sharers& sharers) {
  if (written.kind != Kind::kSamples || state_.Of(&target).kind != Kind::kFixed) return false;
  const Extent size = written.outer * state_.batch * written.inner;
  std::vector<std::pair<const ir::Value*, int64_t>> line;
  bool is_same_tensor = false;  // As the last, which holds what the latest write left.
  for (auto link = std::pair(&target, written.axis);
       link.first && state_.Size(*link.first, link.second) == size &&
       (is_same_tensor || IsUniform(*link.first, link.second, state_));
       link = Base(*link.first, link.second)) {
    line.push_back(link);
    is_same_tensor = ops::Call(link.first->producer()).writes();
  }
  for (const ir::Value* value : std::exchange(sharers.fixed, {})) {
    state_.flows[value].kind = Kind::kLost;
  }
  for (const auto& [value, axis] : line) {
    Flow& flow = state_.flows[value];
    flow = {Kind::kSamples, axis, written.outer, written.inner, false, 0, {}, flow.apart};
  }
  return !line.empty();
}

}  // namespace regraft::batch
