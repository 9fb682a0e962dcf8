#ifndef REGRAFT_GRAPH_OPS_BAGS_H_
#define REGRAFT_GRAPH_OPS_BAGS_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "regraft/graph/ops/call.h"

// The arguments and results of Op::kEmbeddingBag, which its spellings treat differently.
namespace regraft::ops {

inline constexpr int64_t kNoPadding = -1;

// The id that the bag leaves out, or kNoPadding. Nothing if it is counted from the table's end.
inline std::optional<int64_t> PaddingOf(const Call& bag) {
  const ir::Argument& given = bag["padding_idx"];
  const bool is_optional = bag.node().target().ends_with("padding_idx");
  if (given.is_none() || (given == ir::Argument(-1) && !is_optional)) return kNoPadding;
  const auto* id = given.As<int64_t>();
  return id && *id >= 0 ? std::optional(*id) : std::nullopt;
}

// Whether the offsets end with the number of ids, and so are one more than the bags.
inline bool HasLastOffset(const Call& bag) {
  return bag["include_last_offset"] == ir::Argument(true);
}

// Whether the pooled rows are all that is used. The other results serve the backward pass.
inline bool GivesOnlyRows(const Call& bag) {
  const auto is_used = [](const ir::Value* output) { return !output->users().empty(); };
  const absl::Span<ir::Value* const> outputs = bag.node().outputs();
  return !outputs.empty() && std::ranges::none_of(outputs.subspan(1), is_used);
}

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_BAGS_H_
