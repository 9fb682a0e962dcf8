#ifndef REGRAFT_SERIALIZATION_PT2_GUARDS_H_
#define REGRAFT_SERIALIZATION_PT2_GUARDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"

namespace regraft::pt2 {

struct SymbolRange {
  std::string symbol;
  std::optional<int64_t> min;
  std::optional<int64_t> max;
};

// Fills in `interface`'s guards and fixed batch from an export's `range_constraints` and its
// `guards_code`, Python text such as `L['x'].size()[0] == L['ids']._lengths.size()[0] // 3`, which
// is parsed and never evaluated. `input_types` are those of the interface's leaves.
//
// What tracing added for itself is relaxed, as tracing_guards.h says, except for a guard that is
// written as `bool(...)`: so `regraft.export` marks those that it has found to matter. Returns the
// guards on sizes that it could not read.
std::vector<std::string> AddGuards(absl::Span<const std::string> code,
                                   absl::Span<const SymbolRange> ranges, const ir::Graph& graph,
                                   absl::Span<const ir::Type> input_types,
                                   ir::Interface& interface);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_GUARDS_H_
