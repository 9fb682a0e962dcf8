#include "regraft/graph/runtime/graph_module.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/size_names.h"
#include "regraft/graph/ir/verifier.h"
#include "regraft/graph/passes/assertion_messages.h"
#include "regraft/graph/planning/fusions/shared_rows.h"
#include "regraft/graph/planning/planning.h"
#include "regraft/graph/planning/table.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/devices.h"
#include "regraft/graph/runtime/executor.h"
#include "regraft/graph/runtime/input_binder.h"
#include "regraft/graph/runtime/tree_codec.h"

namespace regraft {
namespace {

// Planning drops a call that nothing uses, but it stays in the program, for others to follow.
absl::Status CheckCalledModules(const ir::Graph& graph, const Module& root) {
  for (const ir::Node* node : graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kCallModule && !root.Find(node->target())) {
      return absl::NotFoundError(
          absl::StrCat("the graph calls '", node->target(), "', but there is no such module"));
    }
    for (const ir::Graph* subgraph : node->Subgraphs()) {
      ABSL_RETURN_IF_ERROR(CheckCalledModules(*subgraph, root));
    }
  }
  return absl::OkStatus();
}

}  // namespace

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
  ABSL_RETURN_IF_ERROR(CheckCalledModules(graph, *root));
  options.device = WithIndex(options.device);
  ABSL_ASSIGN_OR_RETURN(ir::Graph planned,
                        PlanGraph(graph, Fusions(), extensions, options, root.get()));
  ir::SizeNames size_names(graph, interface.inputs, extensions.container_sizes);
  ir::RewordAssertions(planned, size_names);
  ABSL_ASSIGN_OR_RETURN(Executor executor, Executor::Create(planned, root, extensions, Fusions()));
  ABSL_ASSIGN_OR_RETURN(InputBinder inputs,
                        InputBinder::Create(graph, interface, extensions, std::move(size_names)));
  absl::InlinedVector<bool, 64> takes_repeated_rows;
  for (const ir::Value* input : planned.Inputs())
    takes_repeated_rows.push_back(TakesRepeatedRows(*input));
  inputs.KeepRepeatedRows(takes_repeated_rows);
  ABSL_ASSIGN_OR_RETURN(TreeCodec outputs, TreeCodec::Create(interface.outputs, extensions));
  auto plan = std::make_unique<Plan>(std::move(inputs), std::move(executor), std::move(outputs),
                                     std::move(options));
  return std::shared_ptr<GraphModule>(new GraphModule(std::move(program), std::move(plan)));
}

GraphModule::GraphModule(Program program, std::unique_ptr<const Plan> plan)
    : Module(*program.root), program_(std::move(program)), plan_(std::move(plan)) {}

GraphModule::~GraphModule() = default;

absl::StatusOr<Value> GraphModule::Call(const Arguments& arguments) const {
  return CallWith(arguments, {});
}

absl::StatusOr<Value> GraphModule::CallWith(const Arguments& arguments,
                                            const CallContext& context) const {
  return CatchExceptions([&]() -> absl::StatusOr<Value> {
    ABSL_ASSIGN_OR_RETURN(Value::List inputs, plan_->inputs.Bind(arguments));
    ABSL_ASSIGN_OR_RETURN(const Value::List results,
                          plan_->executor.Run(std::move(inputs), context));
    return plan_->outputs.Unflatten(results);
  });
}

const PlanOptions& GraphModule::options() const { return plan_->options; }

size_t GraphModule::step_count() const { return plan_->executor.step_count(); }

}  // namespace regraft
