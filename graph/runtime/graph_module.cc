#include "regraft/graph/runtime/graph_module.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/executor.h"
#include "regraft/graph/runtime/input_binder.h"
#include "regraft/graph/runtime/planning.h"
#include "regraft/graph/runtime/tree_codec.h"

namespace regraft {

struct GraphModule::Plan {
  InputBinder inputs;
  Executor executor;
  TreeCodec outputs;
  PlanOptions options;
};

absl::StatusOr<std::shared_ptr<GraphModule>> GraphModule::Create(Program program,
                                                                 const Extensions& extensions,
                                                                 PlanOptions options) {
  const auto& [graph, interface, root] = program;
  ABSL_RETURN_IF_ERROR(ir::Verify(graph));
  ABSL_RETURN_IF_ERROR(ir::Verify(interface.inputs));
  ABSL_RETURN_IF_ERROR(ir::Verify(interface.outputs));
  if (!root || interface.inputs.type != ir::TreeSpec::kDict ||
      interface.outputs.CountLeaves() != graph.output_node().arguments().size()) {
    return absl::InvalidArgumentError(
        "a program needs a root, a dict of inputs, and an output spec that fits its graph");
  }
  ABSL_ASSIGN_OR_RETURN(const ir::Graph planned, PlanGraph(graph, extensions, options));
  ABSL_ASSIGN_OR_RETURN(Executor executor, Executor::Create(planned, root, extensions));
  ABSL_ASSIGN_OR_RETURN(InputBinder inputs, InputBinder::Create(graph, interface, extensions));
  ABSL_ASSIGN_OR_RETURN(TreeCodec outputs, TreeCodec::Create(interface.outputs, extensions));
  auto plan = std::make_unique<Plan>(std::move(inputs), std::move(executor), std::move(outputs),
                                     std::move(options));
  return std::shared_ptr<GraphModule>(new GraphModule(std::move(program), std::move(plan)));
}

GraphModule::GraphModule(Program program, std::unique_ptr<const Plan> plan)
    : Module(*program.root), program_(std::move(program)), plan_(std::move(plan)) {}

GraphModule::~GraphModule() = default;

absl::StatusOr<Value> GraphModule::Call(const Arguments& arguments) const {
  return CatchExceptions([&]() -> absl::StatusOr<Value> {
    ABSL_ASSIGN_OR_RETURN(Value::List inputs, plan_->inputs.Bind(arguments));
    ABSL_ASSIGN_OR_RETURN(const Value::List results, plan_->executor.Run(std::move(inputs)));
    return plan_->outputs.Unflatten(results);
  });
}

const PlanOptions& GraphModule::options() const { return plan_->options; }

size_t GraphModule::step_count() const { return plan_->executor.step_count(); }

}  // namespace regraft
