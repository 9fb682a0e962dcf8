#include "regraft/graph/tiles/share_work.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "regraft/graph/tiles/cut_steps.h"
#include "regraft/graph/tiles/shared_entries.h"

namespace regraft::tiles {
namespace {

using Kind = SharedEntries::Kind;

// Sends each step to one of the two programs. They number their buffers alike.
class Divider {
 public:
  Divider(const Program& program, const Sharing& sharing)
      : each_{.buffers = program.buffers}, input_count_(std::ssize(sharing)) {
    for (int buffer = 0; buffer < std::ssize(program.buffers); ++buffer) {
      const Buffer& input = program.buffers[buffer];
      if (input.kind != Buffer::Kind::kInput) continue;
      for (const kernels::Range& run : sharing[input.port])
        shared_.Mark(View::Contiguous(buffer, {input.size}).Slice(0, run.begin, run.size()));
    }
  }

  void Add(const Step& step) {
    for (Step& piece : CutStep(step, shared_, each_)) {
      const bool is_output = each_.BufferOf(piece.result).kind == Buffer::Kind::kOutput;
      if (!is_output && ReadsOnlyShared(piece)) {
        shared_.Mark(piece.result);
        uncopied_[piece.result.buffer].push_back(once_.size());
        once_.push_back(std::move(piece));
        continue;
      }
      for (View& input : piece.inputs) input = ForEachSample(input);
      each_.steps.push_back(std::move(piece));
    }
  }

  SharedWork Finish() && {
    SharedWork work{
        .once = {.buffers = each_.buffers, .steps = std::move(once_), .is_batched = false}};
    for (const auto& [buffer, twin] : twins_) {
      Buffer& carried = work.once.buffers[buffer];
      if (carried.kind != Buffer::Kind::kScratch) continue;
      carried.kind = Buffer::Kind::kOutput;
      carried.port = std::ssize(work.carried);
      each_.buffers[twin].port = input_count_ + carried.port;
      work.carried.push_back(carried.size);
    }
    work.each = std::move(each_);
    return work;
  }

 private:
  bool ReadsOnlyShared(const Step& step) const {
    const auto is_shared = [](Kind kind) { return kind == Kind::kShared; };
    if (const Take* take = step.As<Take>())
      return std::ranges::all_of(shared_.OfRuns(*take, step.inputs[0]), is_shared);
    return std::ranges::all_of(step.inputs, is_shared,
                               [&](const View& input) { return shared_.KindOf(input); });
  }

  // Where a step of `each` finds `view`. Shared entries are copied only if they lie among others.
  View ForEachSample(const View& view) {
    const Kind kind = shared_.KindOf(view);
    if (kind == Kind::kShared) return InTwin(view);
    if (kind == Kind::kPerSample) return view;
    std::erase_if(uncopied_[view.buffer], [&](size_t writer) {
      const View part = once_[writer].result.Distinct().Squeeze();
      if (!part.MayOverlap(view)) return false;
      each_.steps.push_back({Map{}, {InTwin(part)}, part, once_[writer].origin});
      return true;
    });
    return view;
  }

  // A buffer's *twin* is an input of `each` that holds the shared entries once.
  View InTwin(View view) {
    Buffer twin = each_.BufferOf(view);
    if (twin.sample_stride == 0) return view;
    const auto [place, is_new] = twins_.try_emplace(view.buffer, each_.buffers.size());
    twin.kind = Buffer::Kind::kInput;
    twin.sample_stride = 0;
    if (is_new) each_.buffers.push_back(std::move(twin));
    view.buffer = place->second;
    return view;
  }

  Program each_;
  std::vector<Step> once_;
  int input_count_;
  SharedEntries shared_{each_};
  std::map<int, int> twins_;
  // For a buffer, the steps of `once_` whose results `each_` has not copied into it.
  std::map<int, std::vector<size_t>> uncopied_;
};

}  // namespace

SharedWork ShareWork(const Program& program, const Sharing& sharing) {
  Divider divider(program, sharing);
  for (const Step& step : program.steps) divider.Add(step);
  return std::move(divider).Finish();
}

}  // namespace regraft::tiles
