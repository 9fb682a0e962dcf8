#include "regraft/swap/lowering/padded_module.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/input_binder.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/graph/runtime/tree_codec.h"
#include "regraft/swap/lowering/padding_plan.h"
#include "regraft/swap/lowering/staging.h"
#include "regraft/swap/sparse_extensions.h"

namespace regraft {
namespace {

class PaddedModule final : public Module {
 public:
  PaddedModule(std::shared_ptr<const GraphModule> inner, swap::PaddingPlan plan, TreeCodec inputs,
               TreeCodec outputs)
      : Module(*inner),
        inner_(std::move(inner)),
        plan_(std::move(plan)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  absl::StatusOr<Value> Call(const Arguments& arguments) const override {
    return CallWith(arguments, {});
  }

  absl::StatusOr<Value> CallWith(const Arguments& arguments,
                                 const CallContext& context) const override {
    return CatchExceptions([&] { return CallOrThrow(arguments, context); });
  }

 private:
  absl::StatusOr<Value> CallOrThrow(const Arguments& arguments, const CallContext& context) const {
    ABSL_ASSIGN_OR_RETURN(const Value request,
                          ByName(arguments, inner_->program().interface.inputs.keys));
    Value::List leaves;
    ABSL_RETURN_IF_ERROR(inputs_.Flatten(request, leaves));
    ABSL_ASSIGN_OR_RETURN(const swap::StagedRequest staged, Stage(plan_, std::move(leaves)));
    if (staged.batch == plan_.batch) return inner_->CallWith(arguments, context);

    ABSL_ASSIGN_OR_RETURN(const Value padded_request, inputs_.Unflatten(staged.leaves));
    Arguments padded;
    if (const auto* by_name = padded_request.As<Value::Dict>()) padded.named = *by_name;
    absl::StatusOr<Value> answer = inner_->CallWith(padded, context);
    if (!answer.ok() && !context.CheckLive().ok()) {
      return answer;  // That is not the padding's doing.
    }
    ABSL_RETURN_IF_ERROR(answer.status()).SetAppend()
        << " (the batch was padded from " << staged.batch << " to " << plan_.batch
        << " with samples of zeros, which the model must accept)";
    Value::List results;
    ABSL_RETURN_IF_ERROR(outputs_.Flatten(*answer, results));
    ABSL_ASSIGN_OR_RETURN(results, CutBack(plan_, staged.batch, std::move(results)));
    return outputs_.Unflatten(results);
  }

  std::shared_ptr<const GraphModule> inner_;
  swap::PaddingPlan plan_;
  TreeCodec inputs_;
  TreeCodec outputs_;
};

// `module`, or a copy that takes any size where the export fixed that of a partial input.
absl::StatusOr<std::shared_ptr<const GraphModule>> AcceptingPartialInputs(
    std::shared_ptr<const GraphModule> module, const swap::PaddingPlan& plan) {
  const Program& program = module->program();
  ir::Graph graph = program.graph.Clone();
  const std::vector<ir::Value*> inputs = graph.Inputs();
  bool changed = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (plan.inputs[i].kind != swap::InputStaging::Kind::kPartial) continue;
    ir::Node& fixed = inputs[i]->producer();
    ir::NodeDef def = fixed.ToDef();
    ir::SizeExpr& size = def.outputs[0].type.sizes[0];
    if (!size.constant()) continue;
    size = ir::SizeExpr();
    graph.ReplaceUses(*inputs[i], graph.InsertBefore(fixed, std::move(def)).output());
    graph.Erase(fixed);
    changed = true;
  }
  if (!changed) return module;
  return GraphModule::Create({std::move(graph), program.interface, program.root},
                             SparseExtensions(), module->options());
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Module>> PadBatches(std::shared_ptr<const GraphModule> module,
                                                         PadOptions options) {
  if (!module) return absl::InvalidArgumentError("the module to pad is null");
  const auto& [graph, interface, root] = module->program();
  if (!swap::PaddedBatch(graph, interface, options)) return module;
  const Extensions& extensions = SparseExtensions();
  ABSL_ASSIGN_OR_RETURN(swap::PaddingPlan plan,
                        swap::PlanPadding(graph, interface, SchemaEffects(extensions), options));

  std::vector<ir::Type> types;
  for (const ir::Value* input : graph.Inputs()) types.push_back(input->type());
  ABSL_ASSIGN_OR_RETURN(TreeCodec inputs, TreeCodec::Create(interface.inputs, extensions, types));
  ABSL_ASSIGN_OR_RETURN(TreeCodec outputs, TreeCodec::Create(interface.outputs, extensions));
  ABSL_ASSIGN_OR_RETURN(module, AcceptingPartialInputs(std::move(module), plan));
  return std::make_shared<const PaddedModule>(std::move(module), std::move(plan), std::move(inputs),
                                              std::move(outputs));
}

}  // namespace regraft
