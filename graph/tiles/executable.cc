#include "regraft/graph/tiles/executable.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/container/fixed_array.h"
#include "absl/strings/str_cat.h"

namespace regraft::tiles {
namespace {

using Times = std::vector<std::chrono::nanoseconds>;

// In the order of Step::work.
constexpr std::string_view kKernelNames[] = {"pointwise",  "layer",  "product", "softmax",
                                             "layer_norm", "lookup", "take",    "pairwise_dots"};

std::string LabelOf(const Step& step) {
  const auto& [value, path] = step.origin;
  return absl::StrCat("regraft.", kKernelNames[step.work.index()], " (%", value, ")",
                      path.empty() ? "" : absl::StrCat(" in module '", path, "'"));
}

// How many lookups from the start of `steps` one call can do.
size_t CountLookups(absl::Span<const Step> steps) {
  size_t count = 0;
  for (const Step& step : steps) {
    const Lookup* lookup = step.As<Lookup>();
    if (!lookup || lookup->source != steps[0].As<Lookup>()->source ||
        step.inputs.size() != steps[0].inputs.size())
      break;
    const auto is_read = [&](const Step& earlier) {
      return std::ranges::count(step.inputs, earlier.result.buffer, &View::buffer) > 0;
    };
    if (std::ranges::any_of(steps.first(count), is_read)) break;
    ++count;
  }
  return count;
}

}  // namespace

std::optional<Executable> Executable::Create(Program program) {
  if (!program.IsInBounds()) return std::nullopt;
  Executable executable;
  executable.schedule_ = MakeSchedule(program);
  if (executable.schedule_.ScratchFloats(1) > kMaxScratchFloats) return std::nullopt;
  PackLayers(program);
  executable.BindStages(program);
  executable.buffers_ = std::move(program.buffers);
  return executable;
}

void Executable::BindStages(const Program& program) {
  for (Schedule::Stage& stage : schedule_.stages) {
    absl::Span<const Step> steps(program.steps.data() + stage.begin, stage.end - stage.begin);
    stage.begin = parts_.size();
    while (!steps.empty()) {
      const Step& step = steps[0];
      const size_t lookups = CountLookups(steps);
      parts_.push_back({LabelOf(step), step.origin.module_path});
      kernels_.push_back(lookups > 0        ? BindLookups(program, steps.first(lookups))
                         : step.As<Layer>() ? BindLayer(program, step)
                         : step.As<Map>()   ? BindMap(program, step)
                                            : BindRows(program, step));
      steps.remove_prefix(std::max<size_t>(lookups, 1));
    }
    stage.end = parts_.size();
  }
}

bool Executable::Run(const Call& call) const {
  const int64_t workers = CountWorkers(call);
  if (workers <= 1) return RunSamples(call, 0, call.samples);
  std::mutex mutex;
  bool finished = true;
  call.team.run(workers, [&](int64_t worker) {
    Times times(call.times.size());
    Call own = call;
    own.team = {};
    own.times = absl::MakeSpan(times);
    const bool done =
        RunSamples(own, call.samples * worker / workers, call.samples * (worker + 1) / workers);
    const std::scoped_lock lock(mutex);
    finished &= done;
    for (size_t part = 0; part < times.size(); ++part) call.times[part] += times[part];
  });
  return finished;
}

// With one worker, large layers share out their columns.
int64_t Executable::CountWorkers(const Call& call) const {
  // Tens of microseconds of work, against the few that waking a thread takes.
  constexpr int64_t kMinWorkPerThread = 1 << 21;
  // A thread with fewer rows would spend its time fetching the weights that all the others fetch
  // too.
  constexpr int64_t kMinRowsForWideLayers = 16;
  if (call.team.size == 1) return 1;
  const bool is_mostly_wide = 2 * schedule_.wide_work > schedule_.work;
  return std::min({call.team.size, call.samples / (is_mostly_wide ? kMinRowsForWideLayers : 1),
                   call.samples / (kMinWorkPerThread / (schedule_.work + 1) + 1)});
}

bool Executable::RunSamples(const Call& call, int64_t begin, int64_t end) const {
  if (begin == end) return true;
  // Tiles of nearly one size, since a small last one would fetch all weights for a few rows.
  const int64_t tiles = (end - begin + schedule_.tile_samples - 1) / schedule_.tile_samples;
  const int64_t even = (end - begin + tiles - 1) / tiles;
  const int64_t capacity = std::min(
      {(even + kTileRows - 1) / kTileRows * kTileRows, schedule_.tile_samples, end - begin});
  const ScratchPool::Lease scratch(*scratch_, schedule_.ScratchFloats(capacity));
  float* const local = scratch.data() + schedule_.tile_size * capacity;
  absl::FixedArray<void*, 256> starts(buffers_.size());

  for (int64_t first = begin; first < end; first += capacity) {
    const int64_t count = std::min(capacity, end - first);
    for (const Schedule::Stage& stage : schedule_.stages) {
      const int64_t at_once = std::min(stage.samples, capacity);
      for (int64_t done = 0; done < count; done += at_once) {
        const auto start_of = [&](const Schedule::Placement& place) -> const void* {
          const Buffer& buffer = buffers_[place.buffer];
          const int64_t skipped = (first + done) * buffer.sample_stride;
          switch (buffer.kind) {
            case Buffer::Kind::kInput:
              return static_cast<const char*>(call.inputs[buffer.port]) +
                     skipped * buffer.entry_bytes;
            case Buffer::Kind::kOutput:
              return call.outputs[buffer.port] + skipped;
            case Buffer::Kind::kConstant:
              return buffer.constant.get();
            default:
              return place.is_local
                         ? local + place.slot * at_once
                         : scratch.data() + place.slot * capacity + done * buffer.sample_stride;
          }
        };
        for (const auto& place : stage.buffers)
          starts[place.buffer] = const_cast<void*>(start_of(place));
        const Tile tile{starts.data(), std::min(at_once, count - done), call.team, call.updates};
        if (!call.is_live() || !RunParts(stage, tile, call.times)) return false;
      }
    }
  }
  return true;
}

bool Executable::RunParts(const Schedule::Stage& stage, const Tile& tile,
                          absl::Span<std::chrono::nanoseconds> times) const {
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = times.empty() ? Clock::time_point() : Clock::now();
  for (size_t part = stage.begin; part < stage.end; ++part) {
    if (!kernels_[part](tile)) return false;
    if (times.empty()) continue;
    const Clock::time_point now = Clock::now();
    times[part] += now - std::exchange(start, now);
  }
  return true;
}

}  // namespace regraft::tiles
