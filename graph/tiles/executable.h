#ifndef REGRAFT_GRAPH_TILES_EXECUTABLE_H_
#define REGRAFT_GRAPH_TILES_EXECUTABLE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "regraft/graph/tiles/bound_step.h"
#include "regraft/graph/tiles/packed_layers.h"
#include "regraft/graph/tiles/program.h"
#include "regraft/graph/tiles/schedule.h"
#include "regraft/graph/tiles/scratch.h"

namespace regraft::tiles {

// A program that is ready to run. Immutable and thread-safe.
class Executable {
 public:
  // One call of a kernel.
  struct Part {
    std::string label;  // As "regraft.layer (%linear_1) in module 'top.0'".
    std::string module_path;
  };

  struct Call {
    absl::Span<const void* const> inputs;
    absl::Span<float* const> outputs;
    int64_t samples = 1;
    Team team;
    // Asked before each part of a stage, on any thread.
    absl::FunctionRef<bool()> is_live;
    // Unless it is empty, each of parts() adds its time here, from all threads.
    absl::Span<std::chrono::nanoseconds> times;
    const RowUpdates* updates = nullptr;  // For its lookups.
  };

  // Nothing if a step is out of bounds, or if a sample needs more than kMaxScratchFloats.
  static std::optional<Executable> Create(Program program);

  // False if it stopped early: on a bad id, or because the call is no longer live.
  [[nodiscard]] bool Run(const Call& call) const;

  const std::vector<Part>& parts() const { return parts_; }
  // Roughly what a sample costs, in multiply-adds, if its rows are in the cache.
  int64_t work() const { return schedule_.cached_work; }

 private:
  void BindStages(const Program& program);
  int64_t CountWorkers(const Call& call) const;
  bool RunSamples(const Call& call, int64_t begin, int64_t end) const;
  bool RunParts(const Schedule::Stage& stage, const Tile& tile,
                absl::Span<std::chrono::nanoseconds> times) const;

  std::vector<Buffer> buffers_;
  Schedule schedule_;  // Its stages count parts, and not steps.
  std::vector<Part> parts_;
  std::vector<BoundStep> kernels_;  // One for each part.
  std::shared_ptr<ScratchPool> scratch_ = ScratchPool::Shared();
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_EXECUTABLE_H_
