#ifndef REGRAFT_GRAPH_IR_TEXT_H_
#define REGRAFT_GRAPH_IR_TEXT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"

// The text form of the IR, which holds all of a graph. There is one node a line:
//
//   %x: float32[s0, 5] = input
//   %w: float32[8, 5] = attribute mlp.weight
//   %y: float32[s0, 8] = call acme.linear.default(input=%x, weight=%w) in (mlp@1: Linear)
//   %pair = unflatten dict["a", "b"](*, none) (%y) with {note: "lowering info"}
//   output(%pair)
//
// `in` gives the module stack and `with` the lowering info. A name that is not made of letters,
// digits, underscores and dots is quoted. `#` starts a comment.
namespace regraft::ir {

struct PrintOptions {
  bool module_stacks = true;
};

std::string Print(const Graph& graph, PrintOptions options = {});
std::string Print(const Node& node, PrintOptions options = {});
std::string Print(const Argument& argument);
std::string Print(const Type& type);
std::string Print(const TreeSpec& spec);

// "input", "call", "call_module" and so on.
std::string_view NodeKindName(NodeKind kind);

// Parses and verifies. Errors name the line.
absl::StatusOr<Graph> ParseGraph(std::string_view text);
absl::StatusOr<TreeSpec> ParseTreeSpec(std::string_view text);

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_TEXT_H_
