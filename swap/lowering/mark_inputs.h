#ifndef REGRAFT_SWAP_LOWERING_MARK_INPUTS_H_
#define REGRAFT_SWAP_LOWERING_MARK_INPUTS_H_

#include <string_view>

#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

// Keys of an input's lowering info, for a back end that compiles for fixed sizes.
inline constexpr std::string_view kAllowPartial = "allow_partial";  // Pass a shorter one as it is.
inline constexpr std::string_view kRequiresPadding = "requires_padding";  // Repeat its last entry.

// Sets kAllowPartial on each input that is used only as lookups' ids or per-id weights, and
// kRequiresPadding on each that is used only as their offsets. A lookup is a native collection or a
// traced `embedding_bag`. Asking for an input's size is no use of it.
bool MarkInputs(ir::Graph& graph);

inline bool HasMark(const ir::Value& input, std::string_view mark) {
  const ir::LoweringInfo& info = input.producer().lowering_info();
  const auto entry = info.find(mark);
  return entry != info.end() && entry->second == ir::Argument(true);
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_MARK_INPUTS_H_
