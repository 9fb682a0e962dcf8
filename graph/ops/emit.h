#ifndef REGRAFT_GRAPH_OPS_EMIT_H_
#define REGRAFT_GRAPH_OPS_EMIT_H_

#include <string>
#include <utility>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ops {

// Inserts calls with one result in front of a node, and in its module.
//
//   const Emitter emit(graph, node, "scaled");
//   ir::Value* copy = emit(Op::kClone, {{"self", x}}, x->type());
class Emitter {
 public:
  // `name` is that of each result.
  Emitter(ir::Graph& graph, ir::Node& position, std::string name)
      : graph_(graph), position_(position), name_(std::move(name)) {}

  // Arguments have the names that the operator's first spelling gives them.
  ir::Value* operator()(Op op, std::vector<ir::NamedArgument> arguments, ir::Type type) const {
    return (*this)(NameOf(op), std::move(arguments), std::move(type));
  }

  ir::Value* operator()(std::string target, std::vector<ir::NamedArgument> arguments,
                        ir::Type type) const {
    ir::NodeDef def{.target = std::move(target),
                    .arguments = std::move(arguments),
                    .outputs = {{name_, std::move(type)}},
                    .module_stack = position_.module_stack()};
    return graph_.InsertBefore(position_, std::move(def)).output();
  }

 private:
  ir::Graph& graph_;
  ir::Node& position_;
  std::string name_;
};

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_EMIT_H_
