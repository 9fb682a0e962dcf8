#ifndef REGRAFT_GRAPH_IR_SIGNATURE_H_
#define REGRAFT_GRAPH_IR_SIGNATURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "regraft/graph/ir/argument.h"
#include "regraft/graph/ir/size_expr.h"
#include "regraft/graph/ir/tree_spec.h"

namespace regraft::ir {

// How a program's flat graph is called with structured values.
struct Interface {
  // A dict of `forward`'s arguments, in their order. Its leaves are the graph's inputs.
  TreeSpec inputs;
  // Its leaves are the arguments of the graph's output node.
  TreeSpec outputs;
  // Conditions on the symbols in the inputs' sizes, outside which the trace does not hold.
  std::vector<SizeExpr> guards;
  // The batch size, if the inputs' sizes or the guards allow only one.
  std::optional<int64_t> fixed_batch;
  // How many of the last inputs the export was given by keyword. They are in the order of that
  // call, which need not be `forward`'s.
  uint32_t keyword_inputs = 0;
  // The result's tree spec as torch wrote it, which unlike `outputs` tells a tuple from a list and
  // names classes. Only Python reads it. Empty if it is not known.
  std::string python_outputs;
  // Likewise `forward`'s parameters and their defaults, as the JSON that `regraft.export` wrote.
  std::string python_parameters;
};

// What an export recorded about one call of a preserved module. Its structures can be trusted, but
// its value names go stale under decomposition: check them against the graph.
struct CallSignature {
  struct Leaf {
    std::string value_name;  // Empty for a constant.
    Argument constant;
  };

  struct Tree {
    TreeSpec spec;
    std::vector<Leaf> leaves;  // Empty if the export lost them, as it does under `no_grad`.
  };

  struct Operand {
    std::string keyword;  // Empty if passed by position.
    Tree tree;
  };

  std::string path;
  int call_index = 0;
  std::vector<Operand> operands;
  Tree result;
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_SIGNATURE_H_
