#ifndef REGRAFT_GRAPH_IR_TESTING_H_
#define REGRAFT_GRAPH_IR_TESTING_H_

#include <string_view>

#include "gmock/gmock.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft::ir {

// The graph that a test spells out. A mistake in the text fails the test.
inline Graph Parse(std::string_view text) { return ParseGraph(text).value(); }

// Checks that `graph` is valid and is the one in `text`, whatever its layout.
inline void ExpectGraph(const Graph& graph, std::string_view text) {
  ABSL_EXPECT_OK(Verify(graph));
  EXPECT_EQ(Print(graph), Print(Parse(text)));
}

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_TESTING_H_
