#ifndef REGRAFT_SWAP_PASSES_TESTING_H_
#define REGRAFT_SWAP_PASSES_TESTING_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "regraft/graph/passes/testing.h"
#include "regraft/graph/runtime/program.h"

namespace regraft::swap {

// The program that a test spells out, with an empty tree. `inputs` is its interface's spec.
inline Program ParseProgram(std::string_view graph, std::string_view inputs = "none") {
  return {ir::Parse(graph),
          {.inputs = ir::ParseTreeSpec(inputs).value()},
          std::make_shared<Module>("")};
}

// Checks that `graph` is valid and is the one in `text`, whatever its values are named.
inline void ExpectGraphButForNames(const ir::Graph& graph, std::string_view text) {
  ABSL_EXPECT_OK(ir::Verify(graph));
  const auto names_in = [](const ir::Graph& each) {
    std::vector<std::string> names;
    for (const ir::Node* node : each.Nodes()) {
      for (const ir::Value* value : node->outputs()) names.push_back("%" + value->name());
    }
    return names;
  };
  const ir::Graph expected = ir::Parse(text);
  const std::vector<std::string> from = names_in(graph);
  const std::vector<std::string> to = names_in(expected);
  if (from.size() != to.size()) return ir::ExpectGraph(graph, text);
  std::vector<std::pair<std::string_view, std::string_view>> renamed;
  for (size_t i = 0; i < from.size(); ++i) renamed.emplace_back(from[i], to[i]);
  EXPECT_EQ(absl::StrReplaceAll(ir::Print(graph), renamed), ir::Print(expected));
}

// `text` with `new_part` for each `old_part`, of which there must be one at least.
inline std::string Edited(std::string text, std::string_view old_part, std::string_view new_part) {
  EXPECT_GT(absl::StrReplaceAll({{old_part, new_part}}, &text), 0) << old_part;
  return text;
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_TESTING_H_
