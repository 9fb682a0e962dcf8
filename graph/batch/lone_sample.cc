#include "regraft/graph/batch/lone_sample.h"

#include <algorithm>
#include <vector>

#include "regraft/graph/batch/sample_rules.h"
#include "regraft/graph/ops/call.h"

namespace regraft::batch {
namespace {

using ops::Op;

// Whether it counts axes from the end, and so does not miss a first one of length 1.
bool CountsFromTheEnd(const ops::Call& call) {
  if (call.Is(Op::kLinear)) return ops::Rank(*call.operand("input")) > 1;
  return (call.family() == ops::Family::kPointwise && !call.writes()) ||
         call.Is(Op::kAlias, Op::kClone, Op::kContiguous, Op::kCast, Op::kCastCopy, Op::kDropout);
}

}  // namespace

std::optional<absl::flat_hash_set<const ir::Value*>> SqueezedForOneSample(const ir::Graph& graph,
                                                                          const FlowState& state) {
  absl::flat_hash_set<const ir::Value*> squeezed;
  const auto is_squeezed = [&](const ir::Value* value) { return squeezed.contains(value); };
  for (const ir::Node* node : graph.Nodes()) {
    const ops::Call call(*node);
    const std::vector<ir::Value*> operands = node->Operands();
    if (node->kind() == ir::NodeKind::kOutput || call.Is(Op::kAssertMetadata)) continue;
    if (std::ranges::none_of(operands, is_squeezed)) {
      const bool drops = call.op() == Op::kSqueeze && state.Of(operands[0]).has_batch_axis() &&
                         MayDropBatchAxis(call, *operands[0], state);
      if (drops) squeezed.insert(node->output());
      continue;
    }
    if (!CountsFromTheEnd(call)) return std::nullopt;
    bool is_restored = false;  // By broadcasting.
    for (const ir::Value* operand : operands) {
      const bool has_all_axes = ops::Rank(*operand) == ops::Rank(*node->output());
      if (is_squeezed(operand) && (!has_all_axes || state.Of(operand).axis != 0))
        return std::nullopt;
      is_restored |=
          !is_squeezed(operand) && has_all_axes && call.family() == ops::Family::kPointwise;
    }
    if (!is_restored) squeezed.insert(node->output());
  }
  return squeezed;
}

}  // namespace regraft::batch
