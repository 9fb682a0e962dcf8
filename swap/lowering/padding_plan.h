#ifndef REGRAFT_SWAP_LOWERING_PADDING_PLAN_H_
#define REGRAFT_SWAP_LOWERING_PADDING_PLAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/batch/flow.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/graph/passes/alias_analysis.h"
#include "regraft/swap/lowering/pad_options.h"

namespace regraft::swap {

// How one leaf of a request is staged.
struct InputStaging {
  enum class Kind {
    kAsItIs,   // It has no batch axis.
    kPartial,  // Ids or their weights: passed as they are, up to `max_size`.
    kZeros,    // Each key's samples are followed by zeros.
    kOffsets,  // Each key's offsets are followed by their last.
  };

  std::string name;
  Kind kind = Kind::kAsItIs;
  int64_t keys = 1;
  std::optional<int64_t> max_size;
};

struct PaddingPlan {
  int64_t batch = 0;
  std::vector<InputStaging> inputs;
  std::vector<regraft::batch::Flow> outputs;  // Each `outer` is a number.
};

// The batch size that requests would be padded to. Nothing if there is none.
std::optional<int64_t> PaddedBatch(const ir::Graph& graph, const ir::Interface& interface,
                                   const PadOptions& options);

// Decides from the inputs' containers and marks how each is staged, and shows that this is sound.
absl::StatusOr<PaddingPlan> PlanPadding(const ir::Graph& graph, const ir::Interface& interface,
                                        const ir::EffectsOracle& oracle, const PadOptions& options);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_PADDING_PLAN_H_
