// Partitions a graph, beside the consumer's own graph/ folder, and names its compiler.

#include <iostream>

#include "graph/ir/graph.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/partition/region.h"

int main() {
  regraft::ir::Graph graph = regraft::ir::ParseGraph(R"(
    %x = input
    %y = call aten.relu.default(self=%x) in (first: Block)
    %z = call aten.neg.default(self=%y) in (first: Block)
    %w = call aten.neg.default(self=%z) in (second: Block)
    output(%w)
  )")
                                 .value();
  std::cout << team::Graph().name;
  for (const auto& region : PartitionByModule(graph, [](const auto&) { return true; })) {
    std::cout << ", " << region.call.path << ' ' << region.nodes.size();
  }
  std::cout << ", GCC " << __VERSION__ << '\n';
}
