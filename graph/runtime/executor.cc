#include "regraft/graph/runtime/executor.h"

#include <memory>
#include <utility>

#include "ATen/core/LegacyTypeDispatch.h"
#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "c10/core/GradMode.h"
#include "regraft/graph/fusion/constants.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/runtime/bind_node.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/profile.h"

namespace regraft {
namespace {

// As fast as inference mode, but the results are ordinary tensors that a caller may change.
struct NoAutograd {
  c10::NoGradGuard no_gradients;
  at::AutoDispatchBelowADInplaceOrView no_tracking;
};

}  // namespace

class Executor::Planner {
 public:
  Planner(const ModulePtr& root, const Extensions& extensions)
      : root_(root), extensions_(extensions) {}

  absl::StatusOr<Executor> Plan(const ir::Graph& graph) && {
    for (const ir::Value* input : graph.Inputs()) NewSlot(input);
    plan_.input_count_ = plan_.slot_count_;
    for (const ir::Node* node : graph.Nodes()) {
      ABSL_RETURN_IF_ERROR(CatchExceptions([&] { return Add(*node); })).SetPrepend()
          << ir::Describe(*node) << ": ";
    }
    for (const Place kept : plan_.result_operands_) last_step_.erase(kept);
    for (const auto& [place, step] : last_step_) {
      if (place >= 0) plan_.steps_[step].last_uses.push_back(place);
    }
    return std::move(plan_);
  }

 private:
  absl::Status Add(const ir::Node& node) {
    switch (node.kind()) {
      case ir::NodeKind::kInput:
        return absl::OkStatus();
      case ir::NodeKind::kAttribute:
        return AddWeight(node);
      case ir::NodeKind::kOutput:
        plan_.result_operands_ = PlacesOfOperands(node);
        plan_.results_ = ArgumentReader::ForNode(node);
        return absl::OkStatus();
      default:
        return AddStep(node);
    }
  }

  absl::Status AddWeight(const ir::Node& node) {
    const at::Tensor weight = root_->FindBuffer(node.target());
    if (!weight.defined() || weight.is_meta()) {
      return absl::NotFoundError(absl::StrCat("the weight '", node.target(), "' has no data"));
    }
    AddConstant(node.output(), weight);
    return absl::OkStatus();
  }

  void AddConstant(const ir::Value* value, Value constant) {
    places_[value] = ~static_cast<Place>(plan_.constants_.size());
    plan_.constants_.push_back(std::move(constant));
  }

  absl::Status RunNow(const ir::Node& node, const Kernel& kernel, Operands operands) {
    const NoAutograd no_autograd;
    Value::List results(node.outputs().size());
    ABSL_RETURN_IF_ERROR(kernel(operands, absl::MakeSpan(results)));
    for (const ir::Value* output : node.outputs()) AddConstant(output, results[output->index()]);
    return absl::OkStatus();
  }

  absl::Status AddStep(const ir::Node& node) {
    std::vector<Body> bodies;
    for (const ir::Graph* subgraph : node.Subgraphs()) {
      ABSL_ASSIGN_OR_RETURN(Executor inner, Planner(root_, extensions_).Plan(*subgraph));
      bodies.emplace_back(std::bind_front(&Executor::Run, std::move(inner)));
    }
    Step step{.operands = PlacesOfOperands(node),
              .first_output = static_cast<Place>(plan_.slot_count_),
              .output_count = node.outputs().size(),
              .label = ir::Describe(node),
              .module_path = ir::ModulePathOf(node)};
    const Value unknown;
    std::vector<const Value*> known;
    for (const Place at : step.operands)
      known.push_back(at < 0 ? &plan_.constants_[~at] : &unknown);
    ABSL_ASSIGN_OR_RETURN(step.kernel,
                          BindNode(node, std::move(bodies), known, root_, extensions_));
    if (node.lowering_info().contains(ir::kAtLoad)) return RunNow(node, step.kernel, known);
    for (const Place operand : step.operands) last_step_[operand] = plan_.steps_.size();
    for (const ir::Value* output : node.outputs())
      last_step_[NewSlot(output)] = plan_.steps_.size();
    plan_.steps_.push_back(std::move(step));
    return absl::OkStatus();
  }

  Place NewSlot(const ir::Value* value) {
    return places_[value] = static_cast<Place>(plan_.slot_count_++);
  }

  std::vector<Place> PlacesOfOperands(const ir::Node& node) {
    std::vector<Place> places;
    for (const ir::Value* operand : node.Operands()) places.push_back(places_[operand]);
    return places;
  }

  const ModulePtr& root_;
  const Extensions& extensions_;
  Executor plan_;
  absl::flat_hash_map<const ir::Value*, Place> places_;
  absl::flat_hash_map<Place, size_t> last_step_;
};

absl::StatusOr<Executor> Executor::Create(const ir::Graph& graph, const ModulePtr& root,
                                          const Extensions& extensions) {
  ABSL_RETURN_IF_ERROR(CheckOperators(graph, extensions));
  return Planner(root, extensions).Plan(graph);
}

absl::StatusOr<Value::List> Executor::Run(Value::List inputs) const {
  if (inputs.size() != input_count_) {
    return absl::InvalidArgumentError(
        absl::StrCat("the graph takes ", input_count_, " inputs, but got ", inputs.size()));
  }
  const NoAutograd no_autograd;
  Profile* const profile = std::exchange(Profile::current_, nullptr);
  const absl::Cleanup resume = [=] { Profile::current_ = profile; };
  using Clock = std::chrono::steady_clock;

  Value::List slots = std::move(inputs);
  slots.resize(slot_count_);
  absl::InlinedVector<const Value*, 16> operands;
  const auto gather = [&](const std::vector<Place>& places) {
    operands.clear();
    for (const Place at : places) operands.push_back(at >= 0 ? &slots[at] : &constants_[~at]);
    return Operands(operands);
  };
  for (const Step& step : steps_) {
    const Clock::time_point start = profile ? Clock::now() : Clock::time_point();
    const absl::Span<Value> outputs(slots.data() + step.first_output, step.output_count);
    const absl::Status status =
        CatchExceptions([&] { return step.kernel(gather(step.operands), outputs); });
    if (!status.ok()) {
      return absl::Status(status.code(), absl::StrCat(step.label, ": ", status.message()));
    }
    for (const Place done : step.last_uses) slots[done] = Value();
    if (profile) profile->Add(&step, step.label, step.module_path, Clock::now() - start);
  }
  return ReadAll(results_, gather(result_operands_));
}

}  // namespace regraft
