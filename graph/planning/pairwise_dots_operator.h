#ifndef REGRAFT_GRAPH_PLANNING_PAIRWISE_DOTS_OPERATOR_H_
#define REGRAFT_GRAPH_PLANNING_PAIRWISE_DOTS_OPERATOR_H_

#include <string_view>

namespace regraft {

// (inputs, count, rows, columns): `inputs` are joined along axis 1 into [batch, count, dim]. The
// result's column `i` is the dot product of vectors `rows[i]` and `columns[i]`, which are
// constants.
inline constexpr std::string_view kPairwiseDotsOperator = "regraft.pairwise_dots";

}  // namespace regraft

#endif  // REGRAFT_GRAPH_PLANNING_PAIRWISE_DOTS_OPERATOR_H_
