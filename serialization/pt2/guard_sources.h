#ifndef REGRAFT_SERIALIZATION_PT2_GUARD_SOURCES_H_
#define REGRAFT_SERIALIZATION_PT2_GUARD_SOURCES_H_

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "regraft/graph/ir/tree_spec.h"
#include "regraft/graph/ir/type.h"

namespace regraft::pt2 {

// Replaces each mention of an input's size in a guard's Python text, such as
// `L['batch'].ids._lengths.size()[0]`, by that size's expression, or by `?` if there is none.
// `types` are those of the leaves of `inputs`.
std::string ResolveGuardSources(std::string_view guard, const ir::TreeSpec& inputs,
                                absl::Span<const ir::Type> types);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_GUARD_SOURCES_H_
