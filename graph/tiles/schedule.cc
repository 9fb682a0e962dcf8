#include "regraft/graph/tiles/schedule.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace regraft::tiles {
namespace {

// What a stage works on at a time: half of a small second-level cache.
constexpr int64_t kCachedFloats = 64 << 10;

// Rows that pay for fetching weights from the last cache, and from memory.
constexpr int64_t kRowsForCachedWeights = 96;
constexpr int64_t kRowsForWeightsInMemory = 264;
constexpr int64_t kMaxCachedWeights = 4 << 20;

constexpr int64_t kWorkPerStep = 384;
constexpr int64_t kCacheMissFactor = 4;

int64_t RowsOf(const Step& step) { return step.result.count() / step.result.sizes.back(); }

// Those that a layer reads.
int64_t WeightsOf(const Step& layer) {
  int64_t depth = 0;
  for (const View& piece : layer.inputs) depth += piece.sizes.back();
  return depth * layer.result.sizes.back();
}

// Whether it is a layer that wants more samples at once than fit the cache.
bool IsWide(const Step& step) {
  const int64_t weights = step.As<Layer>() ? WeightsOf(step) : 0;
  return (weights >= kCachedFloats / 2 && RowsOf(step) < 8) ||
         (weights >= 2 * kCachedFloats && RowsOf(step) < kRowsForCachedWeights / 2);
}

int64_t WorkOf(const Step& step) {
  // Reading or writing an entry takes as long as several multiply-adds.
  constexpr int64_t kPerEntry = 8;
  if (step.As<Layer>()) return step.result.count() * kPerEntry + RowsOf(step) * WeightsOf(step);
  if (const Map* map = step.As<Map>())
    return step.result.count() * kPerEntry * (2 + std::ssize(map->chain.operations)) / 2;
  const bool multiplies = step.As<Product>() || step.As<Dots>();
  const int64_t depth = multiplies ? step.inputs[0].sizes.back() : 0;
  if (step.As<Lookup>())
    return 4 * kPerEntry * step.inputs[0].count() * std::max(step.result.sizes[1], kLineFloats);
  return step.result.count() * (kPerEntry + depth);
}

template <typename Visit>
void ForEachView(const Step& step, Visit visit) {
  visit(step.result);
  for (const View& input : step.inputs) visit(input);
}

// A layer reads several rows at once. An odd number of cache lines apart, they share no cache set.
void SpreadRows(Program& program) {
  for (const Step& step : program.steps) {
    if (!step.As<Layer>() || step.result.rank() > 1) continue;
    ForEachView(step, [&](const View& view) {
      Buffer& buffer = program.buffers[view.buffer];
      if (buffer.kind == Buffer::Kind::kScratch && buffer.size > 4 * kLineFloats) {
        buffer.sample_stride = (Lines(buffer.size) | 1) * kLineFloats;
      }
    });
  }
}

// The first and last moment at which a buffer holds something.
struct Life {
  size_t first;
  size_t last;
};
using Lives = std::map<int, Life>;

void Extend(Lives& lives, int buffer, size_t now) {
  lives.try_emplace(buffer, now).first->second.last = now;
}

// Gives each scratch buffer the lowest slot that is free for all its life. Returns the size of all.
int64_t AssignSlots(const Program& program, const Lives& lives, std::vector<int64_t>& slots) {
  std::multimap<size_t, int> by_birth;
  for (const auto& [buffer, life] : lives) {
    if (program.buffers[buffer].kind == Buffer::Kind::kScratch)
      by_birth.emplace(life.first, buffer);
  }
  const auto size_of = [&](int buffer) {
    return Lines(program.buffers[buffer].sample_stride) * kLineFloats;
  };
  std::map<int64_t, int> taken;
  int64_t total = 0;
  for (const auto& [birth, buffer] : by_birth) {
    std::erase_if(taken, [&](const auto& entry) { return lives.at(entry.second).last < birth; });
    int64_t slot = 0;
    for (const auto& [start, other] : taken) {
      if (slot + size_of(buffer) <= start) break;
      slot = start + size_of(other);
    }
    taken[slots[buffer] = slot] = buffer;
    total = std::max(total, slot + size_of(buffer));
  }
  return total;
}

int64_t WholeTiles(int64_t samples) {
  return samples > kTileRows ? samples / kTileRows * kTileRows : std::max<int64_t>(samples, 1);
}

}  // namespace

int64_t Schedule::ScratchFloats(int64_t samples) const {
  int64_t local = 0;
  for (const Stage& stage : stages)
    local = std::max(local, stage.local_size * std::min(samples, stage.samples));
  return tile_size * samples + local;
}

Schedule MakeSchedule(Program& program) {
  SpreadRows(program);
  Schedule schedule;
  std::vector<Lives> in_steps;  // For each stage.
  Lives in_stages;
  int64_t wide_weights = 0;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    if (i == 0 || IsWide(step) || IsWide(program.steps[i - 1])) {
      schedule.stages.push_back({.begin = i});
      in_steps.emplace_back();
    }
    schedule.stages.back().end = i + 1;
    ForEachView(step, [&](const View& view) {
      Extend(in_steps.back(), view.buffer, i);
      Extend(in_stages, view.buffer, in_steps.size());
    });
    schedule.work += WorkOf(step);
    schedule.cached_work +=
        kWorkPerStep + WorkOf(step) / (step.As<Lookup>() ? kCacheMissFactor : 1);
    if (!IsWide(step)) continue;
    schedule.wide_work += WorkOf(step);
    wide_weights += WeightsOf(step);
  }

  const auto is_local = [&](int buffer) {
    return program.buffers[buffer].kind == Buffer::Kind::kScratch &&
           in_stages.at(buffer).first == in_stages.at(buffer).last;
  };
  std::vector<int64_t> slots(program.buffers.size());
  Lives crossing = in_stages;
  std::erase_if(crossing, [&](const auto& entry) { return is_local(entry.first); });
  schedule.tile_size = AssignSlots(program, crossing, slots);

  schedule.tile_samples =
      std::max(wide_weights > kMaxCachedWeights ? kRowsForWeightsInMemory : kRowsForCachedWeights,
               WholeTiles(kCachedFloats * 8 / std::max<int64_t>(schedule.work, 64)));
  for (size_t i = 0; i < in_steps.size(); ++i) {
    Schedule::Stage& stage = schedule.stages[i];
    Lives local = in_steps[i];
    std::erase_if(local, [&](const auto& entry) { return !is_local(entry.first); });
    stage.local_size = AssignSlots(program, local, slots);
    stage.samples =
        stage.local_size == 0 ? INT64_MAX : WholeTiles(kCachedFloats / stage.local_size);
    for (const auto& [buffer, life] : in_steps[i])
      stage.buffers.push_back({buffer, is_local(buffer), slots[buffer]});
  }
  while (schedule.tile_samples > 1 &&
         schedule.ScratchFloats(schedule.tile_samples) > kMaxScratchFloats) {
    schedule.tile_samples = WholeTiles(schedule.tile_samples - 1);
  }
  return schedule;
}

}  // namespace regraft::tiles
