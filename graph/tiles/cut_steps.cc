#include "regraft/graph/tiles/cut_steps.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/tiles/sharing.h"

namespace regraft::tiles {
namespace {

using kernels::Function;
using kernels::Range;
using kernels::Reduction;
using Kind = SharedEntries::Kind;
using Steps = std::vector<Step>;

// More pieces would be too small to pay for their calls.
constexpr size_t kMaxPieces = 32;
// Fewer of a layer's inputs take less time than another pass over its results.
constexpr int64_t kMinSharedInputs = 8;

// The runs in which no list changes. None if that is one run, or too many.
Runs RunsOf(const std::vector<std::vector<Kind>>& lists) {
  Runs runs = {{0, 1}};
  for (int64_t i = 1; i < std::ssize(lists[0]); ++i) {
    if (std::ranges::any_of(lists, [&](const auto& kinds) { return kinds[i] != kinds[i - 1]; }))
      runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs.size() == 1 || runs.size() > kMaxPieces ? Runs() : runs;
}

View Slice(const View& view, int64_t axis, Range run) {
  return view.Slice(axis, run.begin, run.size());
}

// The inputs and the result of `step` must all have `axis`.
Steps CutAlong(const Step& step, int64_t axis, const SharedEntries& shared) {
  std::vector<std::vector<Kind>> kinds;
  for (const View& input : step.inputs) kinds.push_back(shared.Along(input, axis));
  Steps pieces;
  for (const Range& run : RunsOf(kinds)) {
    Step& piece = pieces.emplace_back(step);
    for (View& input : piece.inputs) input = Slice(input, axis, run);
    piece.result = Slice(piece.result, axis, run);
  }
  return pieces;
}

// Along the first of the leading `axes` that will do.
Steps CutAlongAny(const Step& step, int64_t axes, const SharedEntries& shared) {
  for (int64_t axis = 0; axis < axes; ++axis) {
    if (Steps pieces = CutAlong(step, axis, shared); !pieces.empty()) return pieces;
  }
  return {};
}

Step Combine(std::vector<kernels::Chain::Operation> operations, const View& left, const View& right,
             const View& result, const Origin& origin) {
  return {
      Map{{std::move(operations)}}, {left.Squeeze(), right.Squeeze()}, result.Squeeze(), origin};
}

Steps CutMap(const Step& step, const SharedEntries& shared, Program& program) {
  Steps pieces = CutAlongAny(step, step.result.rank(), shared);
  const View result = step.result.Distinct();
  // Pieces of an axis that is reduced would all write the same result.
  if (!pieces.empty() && pieces[0].result.offset == pieces[1].result.offset) {
    const Reduction reduction = step.As<Map>()->chain.reduction;
    const Function function = reduction == Reduction::kSum   ? Function::kAdd
                              : reduction == Reduction::kMax ? Function::kMax
                                                             : Function::kMin;
    View so_far;
    for (size_t i = 0, count = pieces.size(); i < count; ++i) {
      View part = program.AddScratch(result.sizes);
      pieces[i].result = *part.Expand(pieces[i].result.sizes);
      if (i > 0) {
        const View both = i + 1 == count ? result : program.AddScratch(result.sizes);
        pieces.push_back(Combine({{function, {~0, ~1, ~0}}}, so_far, part, both, step.origin));
        part = both;
      }
      so_far = part;
    }
  }
  for (Step& piece : pieces) {
    for (View& input : piece.inputs) input = input.Squeeze();
    piece.result = piece.result.Squeeze();
    if (piece.result == piece.result.Distinct())
      piece.As<Map>()->chain.reduction = Reduction::kNone;
  }
  return pieces;
}

// Only along the first axis, since a lookup's rows are contiguous.
Steps CutLookup(Step step, const SharedEntries& shared) {
  const int64_t width = step.result.sizes[1];
  const View& ids = step.inputs[0] = step.inputs[0].Squeeze();
  step.result = *step.result.Reshape({ids.sizes[0], ids.count() / ids.sizes[0] * width});
  Steps pieces = CutAlong(step, 0, shared);
  for (Step& piece : pieces) piece.result = *piece.result.Reshape({piece.inputs[0].count(), width});
  return pieces;
}

Steps CutTake(const Step& step, const SharedEntries& shared) {
  const auto& [places, run] = *step.As<Take>();
  const View& in = step.inputs[0];
  Runs runs = RunsOf({shared.OfRuns(*step.As<Take>(), in)});
  if (runs.empty()) runs = {{0, std::ssize(places)}};
  const View rows = *step.result.Reshape({std::ssize(places), run});
  Steps pieces;
  for (const Range& piece : runs) {
    pieces.push_back({Take{{places.begin() + piece.begin, places.begin() + piece.end}, run},
                      {in},
                      Slice(rows, 0, piece),
                      step.origin});
  }
  return pieces;
}

Steps CutDots(Step step, const SharedEntries& shared) {
  const View vectors = step.inputs[0];
  const Runs runs = RunsOf({shared.Along(vectors, 0)});
  if (runs.empty()) return {};
  step.inputs.clear();
  for (const Range& run : runs) step.inputs.push_back(Slice(vectors, 0, run));
  return {std::move(step)};
}

// Of each of a layer's inputs, whether it is among whole blocks that are worth sharing.
std::vector<Kind> SharedInputs(const Step& step, const SharedEntries& shared) {
  const View& in = step.inputs[0];
  const int64_t depth = in.sizes.back();
  const int64_t block = step.As<Layer>()->block_size();
  const std::vector<Kind> given = shared.Along(in, in.rank() - 1);
  std::vector<Kind> kinds(depth, Kind::kPerSample);
  for (int64_t begin = 0, end = 0; begin < depth; begin = (end / block + 1) * block) {
    for (end = begin; end < depth && given[end] == Kind::kShared;) ++end;
    if (end < depth) end -= end % block;
    if (end - begin >= kMinSharedInputs)
      std::fill(kinds.begin() + begin, kinds.begin() + end, Kind::kShared);
  }
  return kinds;
}

Steps CutLayer(const Step& step, const SharedEntries& shared, Program& program) {
  const std::vector<Kind> kinds = SharedInputs(step, shared);
  const Runs runs = RunsOf({kinds});
  const View& in = step.inputs[0];
  if (runs.empty()) return CutAlongAny(step, in.rank() - 1, shared);
  Steps steps;
  for (const Kind kind : {Kind::kShared, Kind::kPerSample}) {
    Step& part = steps.emplace_back(step);
    Layer& layer = *part.As<Layer>();
    layer.relu = false;
    layer.adds_bias = kind == Kind::kShared;
    layer.starts.clear();
    part.inputs.clear();
    for (const Range& run : runs) {
      if (kinds[run.begin] != kind) continue;
      layer.starts.push_back(run.begin);
      part.inputs.push_back(Slice(in, in.rank() - 1, run));
    }
    part.result = program.AddScratch(step.result.sizes);
  }
  std::vector<kernels::Chain::Operation> finish = {{Function::kAdd, {~0, ~1, ~0}}};
  if (step.As<Layer>()->relu) finish.push_back({Function::kRelu, {0, ~0, ~0}});
  steps.push_back(Combine(finish, steps[0].result, steps[1].result, step.result, step.origin));
  return steps;
}

Steps CutMixed(const Step& step, const SharedEntries& shared, Program& program) {
  if (step.As<Map>()) return CutMap(step, shared, program);
  if (step.As<Layer>()) return CutLayer(step, shared, program);
  if (step.As<Lookup>()) return CutLookup(step, shared);
  if (step.As<Take>()) return CutTake(step, shared);
  if (step.As<Dots>()) return CutDots(step, shared);
  return CutAlongAny(step, step.result.rank() - (step.As<Product>() ? 2 : 1), shared);
}

}  // namespace

std::vector<Step> CutStep(const Step& step, const SharedEntries& shared, Program& program) {
  const auto is_mixed = [&](const View& input) { return shared.KindOf(input) == Kind::kMixed; };
  Steps steps =
      std::ranges::any_of(step.inputs, is_mixed) ? CutMixed(step, shared, program) : Steps();
  if (steps.empty()) steps.push_back(step);
  return steps;
}

}  // namespace regraft::tiles
