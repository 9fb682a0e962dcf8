#ifndef REGRAFT_SWAP_LOWERING_FLOW_STATE_H_
#define REGRAFT_SWAP_LOWERING_FLOW_STATE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/swap/lowering/flow.h"

namespace regraft::swap {

// What is known, at some node, of a run on a padded batch.
struct FlowState {
  // A constant is unchanged.
  Flow Of(const ir::Value* value) const {
    const auto found = flows.find(value);
    return found == flows.end() ? Flow() : found->second;
  }

  // The padded size of an axis. Nothing if there is no such axis, or if the size depends on data.
  std::optional<int64_t> Size(const ir::Value& value, int64_t axis) const {
    if (axis < 0 || axis >= std::ssize(value.type().sizes)) return std::nullopt;
    return Evaluate(value.type().sizes[axis]);
  }

  std::optional<int64_t> Evaluate(const ir::SizeExpr& size) const {
    return size.Evaluate([&](std::string_view symbol) {
      const auto found = batch_symbols.find(symbol);
      return found == batch_symbols.end() ? std::nullopt : std::optional(found->second);
    });
  }

  int64_t batch = 0;
  bool is_static = false;  // The export fixed the batch, so any constant size may be it.
  std::map<std::string, int64_t, std::less<>> batch_symbols;  // With their padded values.
  absl::flat_hash_map<const ir::Value*, Flow> flows;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_FLOW_STATE_H_
