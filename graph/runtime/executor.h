#ifndef REGRAFT_GRAPH_RUNTIME_EXECUTOR_H_
#define REGRAFT_GRAPH_RUNTIME_EXECUTOR_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/operators/kernel.h"
#include "regraft/graph/planning/fusion.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/module.h"

namespace regraft {

// Runs a flat graph. Operators are resolved and constants computed once, in Create; a call keeps
// its values in numbered slots and frees each after its last use. A constant is kept only if a call
// reads it. Immutable and thread-safe.
class Executor {
 public:
  // Takes from `root` the weights and modules that the graph names, and keeps no reference to the
  // graph. The error for unsupported operators lists them all. `fusions` are those that the graph
  // was planned with.
  static absl::StatusOr<Executor> Create(const ir::Graph& graph, const ModulePtr& root,
                                         const Extensions& extensions, FusionTable fusions = {});

  // One value for each input node, unchecked. An error names the node and its module.
  absl::StatusOr<Value::List> Run(Value::List inputs, const CallContext& context = {}) const;

  // How many nodes a call runs.
  size_t step_count() const { return steps_.size(); }

 private:
  class Builder;

  // A slot of the call if not negative, and otherwise the complement of an index into `constants_`.
  using Place = int;

  struct Step {
    Kernel kernel;
    std::vector<Place> operands;
    Place first_output = 0;
    size_t output_count = 0;
    std::vector<Place> last_uses;
    std::string label;
    std::string module_path;
    bool speaks_for_itself = false;
  };

  size_t input_count_ = 0;  // They have the first slots.
  size_t slot_count_ = 0;
  std::vector<Value> constants_;
  std::vector<Step> steps_;
  std::vector<Place> result_operands_;
  std::vector<ArgumentReader> results_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_EXECUTOR_H_
