#ifndef REGRAFT_GRAPH_OPERATORS_KERNEL_H_
#define REGRAFT_GRAPH_OPERATORS_KERNEL_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/runtime/run_options.h"
#include "regraft/graph/runtime/value.h"

namespace regraft {

// The values of a node's Operands(), in that order.
using Operands = absl::Span<const Value* const>;

// One node, ready to run: whatever could be worked out at load has been. It fills all `outputs`,
// holds no reference to the graph, is thread-safe, and may throw what libtorch throws.
using Kernel = std::function<absl::Status(Operands operands, absl::Span<Value> outputs,
                                          const CallContext& context)>;

// Runs a subgraph on its inputs.
using Body = std::function<absl::StatusOr<Value::List>(Value::List, const CallContext&)>;

// Gives one of a node's arguments, with operands in place of the IR's values. A subgraph is None.
class ArgumentReader {
 public:
  // One reader for each argument.
  static std::vector<ArgumentReader> ForNode(const ir::Node& node);

  // Whether Read ignores its operands.
  bool is_constant() const { return operand_ < 0 && items_.empty(); }

  Value Read(Operands operands) const;

 private:
  ArgumentReader(const ir::Argument& argument, int& next_operand);

  int operand_ = -1;
  std::vector<ArgumentReader> items_;  // Of a list that is not constant.
  Value constant_;
};

// Every reader's value.
Value::List ReadAll(absl::Span<const ArgumentReader> readers, Operands operands);

// Moves `results` into `outputs`, unless their numbers differ.
absl::Status SetOutputs(absl::Span<Value> results, absl::Span<Value> outputs);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_OPERATORS_KERNEL_H_
