#ifndef REGRAFT_GRAPH_RUNTIME_GRAPH_MODULE_H_
#define REGRAFT_GRAPH_RUNTIME_GRAPH_MODULE_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/extensions.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/graph/runtime/plan_options.h"
#include "regraft/graph/runtime/program.h"

namespace regraft {

// A program as the root of its own module tree. Calling it checks the arguments, runs the graph and
// gives the result in the structure that `forward` returned.
//
// It binds the tree's weights and modules when it is made; a later change to the tree is not seen.
class GraphModule final : public Module {
 public:
  static absl::StatusOr<std::shared_ptr<GraphModule>> Create(Program program,
                                                             const Extensions& extensions = {},
                                                             PlanOptions options = {});
  ~GraphModule() override;

  absl::StatusOr<Value> Call(const Arguments& arguments) const override;
  absl::StatusOr<Value> CallWith(const Arguments& arguments,
                                 const CallContext& context) const override;

  // As it was given: what is planned for this machine is a copy.
  const Program& program() const { return program_; }
  const PlanOptions& options() const;

  // How many nodes a call runs.
  size_t step_count() const;

 private:
  struct Plan;

  GraphModule(Program program, std::unique_ptr<const Plan> plan);

  Program program_;
  std::unique_ptr<const Plan> plan_;
};

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_GRAPH_MODULE_H_
