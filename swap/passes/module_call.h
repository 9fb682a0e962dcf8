#ifndef REGRAFT_SWAP_PASSES_MODULE_CALL_H_
#define REGRAFT_SWAP_PASSES_MODULE_CALL_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::swap {

// A structured value, as the leaves of a flat graph.
struct Structure {
  ir::TreeSpec spec;
  std::vector<ir::Argument> leaves;
};

// A module's call, in terms of the traced values that it takes and takes the place of.
struct Binding {
  struct Operand {
    std::string keyword;  // Empty if passed by position.
    Structure structure;
  };

  std::vector<Operand> operands;
  ir::TreeSpec result_spec;
  // For each leaf of the result, the traced value that it replaces, or null. If `columns` has
  // entries, this has none: the result's one leaf is then those values side by side.
  std::vector<ir::Value*> results;
  std::vector<ir::Value*> columns;
};

// The one rule of swapping: inserts the call of `module` before the first value that it replaces,
// and points those values' users, or those that `select` picks, at it. The operands must be defined
// by then. What is now dead is left for EliminateDeadCode. The call inherits the lowering info of
// the nodes that made those values.
void InsertModuleCall(
    ir::Graph& graph, const ir::ModuleCall& module, const Binding& binding,
    absl::FunctionRef<bool(const ir::Node&)> select = [](const ir::Node&) { return true; });

// The node that makes the first of `values`, of which one at least is not null.
ir::Node& FirstProducer(absl::Span<ir::Value* const> values);

// A KeyedJaggedTensor of these fields, in JaggedField's order. Absent ones are None.
Structure KeyedJagged(std::vector<std::string> keys, absl::Span<const ir::Argument> fields);

ir::TreeSpec KeyedTensorSpec(std::vector<std::string> keys, std::vector<int64_t> widths);

// The sum of the widths in a keyed tensor's spec. Unknown if that overflows.
ir::SizeExpr TotalWidth(const ir::TreeSpec& spec);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_MODULE_CALL_H_
