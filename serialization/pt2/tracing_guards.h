#ifndef REGRAFT_SERIALIZATION_PT2_TRACING_GUARDS_H_
#define REGRAFT_SERIALIZATION_PT2_TRACING_GUARDS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/ir/size_expr.h"
#include "regraft/serialization/pt2/traced_sizes.h"

// Tells the guards that protect a branch or a check from those that tracing adds for itself.
//
// To work out strides, tracing asks whether a size is 0 or 1, and whether a view leaves a size as
// it was. Each answer becomes a guard, though the operators ask again when they run. An export
// does not say where a guard came from, so that is read from what it rules out.
namespace regraft::pt2 {

// What a request must meet in place of each of `guards`. With `s // 2` and `n - 1` among the sizes:
//
//   s // 2 != 1, 4 < 4*n - 4     need not hold where such a size is 0 or 1
//   4*n != 12                    is always met, if the graph slices [s, n, 4] to [s, 3, 4]
//   n > 4, n != s, n % 2 == 0    stay as they are
std::vector<ir::SizeExpr> RelaxGuards(absl::Span<const ir::SizeExpr> guards,
                                      const TracedSizes& sizes);

// What a request must meet in place of `least <= symbol`. Tracing raises that bound until no size
// is below 2, and then it is enough that none is below 0.
ir::SizeExpr RelaxLowerBound(const std::string& symbol, int64_t least, const TracedSizes& sizes);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_TRACING_GUARDS_H_
