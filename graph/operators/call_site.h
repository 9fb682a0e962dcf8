#ifndef REGRAFT_GRAPH_OPERATORS_CALL_SITE_H_
#define REGRAFT_GRAPH_OPERATORS_CALL_SITE_H_

#include <cstddef>
#include <string_view>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/kernel.h"

namespace regraft {

class Module;

// A node while its kernel is being made, with those of its operands that are known at load.
class CallSite {
 public:
  // `constants` has an entry for each operand, which is None unless it is known.
  CallSite(const ir::Node& node, Operands constants, std::vector<Body> bodies = {},
           const Module* root = nullptr);

  const ir::Node& node() const { return node_; }

  // What runs each of the node's Subgraphs().
  std::vector<Body>& bodies() { return bodies_; }

  // Holds the modules that the graph calls.
  const Module* root() const { return root_; }

  // An operand now, or None if it is not known. The kernel gets it too.
  const Value& Known(size_t operand) const { return *constants_[operand]; }

  // Gives the kernel the argument `name` on each call. The node must have it.
  ArgumentReader Reader(std::string_view name) const;

  // The argument `name` now, with None for whatever is not known. The kernel gets None in its
  // place, so a constant that it has packed is freed unless something else reads it.
  Value Take(std::string_view name);

  bool IsTaken(size_t operand) const { return taken_[operand]; }

 private:
  const ir::Node& node_;
  Operands constants_;
  std::vector<Body> bodies_;
  const Module* root_;
  std::vector<bool> taken_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_CALL_SITE_H_
