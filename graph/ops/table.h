#ifndef REGRAFT_GRAPH_OPS_TABLE_H_
#define REGRAFT_GRAPH_OPS_TABLE_H_

#include <string_view>

#include "absl/types/span.h"
#include "regraft/graph/ops/op.h"

namespace regraft::ops {

// Some of ATen's operators, which do the same and take the same parameters. An Op may have several
// rows. Both lists are words between spaces.
struct Row {
  Op op;
  Family family;
  // `name` for all overloads, or `name.overload` for one. In-place forms follow by themselves. The
  // first spelling of an Op is the one that passes write.
  std::string_view spellings;
  // The leading parameters, in order. `a|b` is one that some spellings call `b`, and `a=0` has that
  // default in all of them.
  std::string_view parameters;
};

absl::Span<const Row> Table();

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_TABLE_H_
