#ifndef REGRAFT_GRAPH_PASSES_TESTING_H_
#define REGRAFT_GRAPH_PASSES_TESTING_H_

#include "regraft/graph/ir/testing.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/passes/alias_analysis.h"

namespace regraft::ir {

// The effects of the operators in tests' graphs: `view` and ATen's views return a view of their
// first argument, `write` and ATen's in-place forms change it, and the rest have none.
inline Effects TestEffects(const Node& node) {
  const Value* first = node.argument(0).value();
  const ops::Call call(node);
  if (!first) return {};
  if (node.Calls("write") || call.writes()) return {.written = {first}, .viewed = {first}};
  if (node.Calls("view") || call.family() == ops::Family::kView) return {.viewed = {first}};
  return {};
}

// Checks that `pass` turns the graph `before` into `after`, and says that it did.
template <typename Pass>
void ExpectRewrite(Pass pass, std::string_view before, std::string_view after) {
  SCOPED_TRACE(before);
  Graph graph = Parse(before);
  if constexpr (std::is_invocable_v<Pass, Graph&>) {
    EXPECT_EQ(pass(graph), before != after);
  } else {
    EXPECT_EQ(pass(graph, TestEffects), before != after);
  }
  ExpectGraph(graph, after);
}

template <typename Pass>
void ExpectUnchanged(Pass pass, std::string_view text) {
  ExpectRewrite(pass, text, text);
}

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_TESTING_H_
