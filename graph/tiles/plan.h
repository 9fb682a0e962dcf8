#ifndef REGRAFT_GRAPH_TILES_PLAN_H_
#define REGRAFT_GRAPH_TILES_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "regraft/graph/tiles/executable.h"
#include "regraft/graph/tiles/optimize.h"
#include "regraft/graph/tiles/sharing.h"

namespace regraft::tiles {

// A way to run a program, for calls that share at least `sharing()`. Immutable and thread-safe.
class Plan {
 public:
  // Both take a program as ShareWork does, and give null where Executable::Create gives nothing.
  // The first does all work for each sample.
  static std::shared_ptr<const Plan> Plain(Program program, DisabledPasses disabled);
  static std::shared_ptr<const Plan> Shared(const Program& program, Sharing sharing,
                                            DisabledPasses disabled);

  // As Executable::Run, with times for the parts() of this. An input that is shared whole need only
  // have its first sample.
  [[nodiscard]] bool Run(const Executable::Call& call) const;

  // Empty for a plain plan.
  const Sharing& sharing() const { return sharing_; }
  const std::vector<Executable::Part>& parts() const { return parts_; }
  // Roughly what each further sample costs, in multiply-adds.
  int64_t work() const { return each_.work(); }

  Plan(Sharing sharing, std::optional<Executable> once, Executable each, Dims carried);

 private:
  Sharing sharing_;
  std::optional<Executable> once_;
  Executable each_;
  Dims carried_;  // Where each output of `once_` starts, and where the last ends.
  std::vector<Executable::Part> parts_;
  std::shared_ptr<ScratchPool> scratch_ = ScratchPool::Shared();
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_PLAN_H_
