#include "regraft/graph/runtime/executor.h"

#include <memory>
#include <utility>

#include "ATen/core/LegacyTypeDispatch.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "c10/core/GradMode.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/runtime/bind_node.h"
#include "regraft/graph/runtime/catch_exceptions.h"

namespace regraft {
namespace {

// As fast as inference mode, but the results are ordinary tensors that a caller may change.
struct NoAutograd {
  c10::NoGradGuard no_gradients;
  at::AutoDispatchBelowADInplaceOrView no_tracking;
};

}  // namespace

class Executor::Builder {
 public:
  Builder(const ModulePtr& root, const Extensions& extensions, FusionTable fusions)
      : root_(root), extensions_(extensions), fusions_(fusions) {
    built_.constants_.emplace_back();
  }

  // `known` has the values of those inputs that planning has marked as constants.
  absl::StatusOr<Executor> Build(const ir::Graph& graph, bool may_not_run, Operands known = {}) && {
    for (const ir::Value* input : graph.Inputs()) {
      const Place slot = NewSlot(input);
      if (IsConstant(*input) && slot < std::ssize(known)) AddConstant(input, *known[slot]);
    }
    built_.input_count_ = built_.slot_count_;
    for (const ir::Node* node : graph.Nodes()) {
      const absl::Status added = CatchExceptions([&] { return Add(*node); });
      // A branch may be there to guard against the very weights that it fails on.
      if (!added.ok() && may_not_run && ComputesAtLoad(*node) &&
          !absl::IsResourceExhausted(added)) {
        return FailingAt(*node, added);
      }
      ABSL_RETURN_IF_ERROR(added).SetPrepend() << ir::Describe(*node) << ": ";
      ReleaseConstants(*node);
    }
    for (const Place kept : built_.result_operands_) last_step_.erase(kept);
    for (const auto& [place, step] : last_step_) {
      if (place >= 0) built_.steps_[step].last_uses.push_back(place);
    }
    return std::move(built_);
  }

 private:
  static constexpr Place kNone = ~0;

  bool ComputesAtLoad(const ir::Node& node) const {
    return node.lowering_info().contains(kAtLoad) || FindFusedOperator(fusions_, node.target());
  }

  // Fails when it runs, as the graph would have without planning.
  Executor FailingAt(const ir::Node& node, const absl::Status& error) const {
    Executor failing;
    failing.input_count_ = failing.slot_count_ = built_.input_count_;
    failing.steps_.push_back(
        {.kernel = [error](auto&&...) { return error; }, .label = ir::Describe(node)});
    return failing;
  }

  absl::Status Add(const ir::Node& node) {
    switch (node.kind()) {
      case ir::NodeKind::kInput:
        return absl::OkStatus();
      case ir::NodeKind::kAttribute:
        return AddWeight(node);
      case ir::NodeKind::kOutput:
        built_.result_operands_ = PlacesOfOperands(node);
        for (const Place result : built_.result_operands_) last_step_.try_emplace(result);
        built_.results_ = ArgumentReader::ForNode(node);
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
    places_[value] = ~static_cast<Place>(built_.constants_.size());
    built_.constants_.push_back(std::move(constant));
  }

  // Frees those that `node` was the last to need, unless calls read them.
  void ReleaseConstants(const ir::Node& node) {
    const auto release = [&](const ir::Value* value) {
      const Place at = places_[value];
      if (at < 0 && !last_step_.contains(at)) built_.constants_[~at] = Value();
    };
    for (const ir::Value* operand : node.Operands()) {
      if (++uses_seen_[operand] == operand->users().size()) release(operand);
    }
    for (const ir::Value* output : node.outputs()) {
      if (output->users().empty()) release(output);
    }
  }

  absl::Status RunNow(const ir::Node& node, const Kernel& kernel, Operands operands) {
    const NoAutograd no_autograd;
    Value::List results(node.outputs().size());
    ABSL_RETURN_IF_ERROR(kernel(operands, absl::MakeSpan(results), {}));
    for (const ir::Value* output : node.outputs()) AddConstant(output, results[output->index()]);
    return absl::OkStatus();
  }

  absl::Status AddStep(const ir::Node& node) {
    const FusedOperator* fused = FindFusedOperator(fusions_, node.target());
    Step step{.operands = PlacesOfOperands(node),
              .first_output = static_cast<Place>(built_.slot_count_),
              .output_count = node.outputs().size(),
              .label = ir::Describe(node),
              .module_path = ir::ModulePathOf(node),
              .speaks_for_itself = fused && fused->speaks_for_itself};
    std::vector<const Value*> known;
    for (const Place at : step.operands) {
      known.push_back(&built_.constants_[~(at < 0 ? at : kNone)]);
    }
    std::vector<Body> bodies;
    const bool may_not_run = !fused || !fused->always_runs_body;
    for (const ir::Graph* subgraph : node.Subgraphs()) {
      ABSL_ASSIGN_OR_RETURN(
          Executor inner,
          Builder(root_, extensions_, fusions_).Build(*subgraph, may_not_run, known));
      bodies.emplace_back(std::bind_front(&Executor::Run, std::move(inner)));
    }
    CallSite site(node, known, std::move(bodies), root_.get());
    ABSL_ASSIGN_OR_RETURN(step.kernel, BindNode(site, root_, extensions_, fusions_));
    if (node.lowering_info().contains(kAtLoad)) return RunNow(node, step.kernel, known);
    for (size_t i = 0; i < step.operands.size(); ++i) {
      if (site.IsTaken(i)) step.operands[i] = kNone;
    }
    for (const Place operand : step.operands) last_step_[operand] = built_.steps_.size();
    for (const ir::Value* output : node.outputs()) {
      last_step_[NewSlot(output)] = built_.steps_.size();
    }
    built_.steps_.push_back(std::move(step));
    return absl::OkStatus();
  }

  Place NewSlot(const ir::Value* value) {
    return places_[value] = static_cast<Place>(built_.slot_count_++);
  }

  std::vector<Place> PlacesOfOperands(const ir::Node& node) {
    std::vector<Place> places;
    for (const ir::Value* operand : node.Operands()) places.push_back(places_[operand]);
    return places;
  }

  const ModulePtr& root_;
  const Extensions& extensions_;
  FusionTable fusions_;
  Executor built_;
  absl::flat_hash_map<const ir::Value*, Place> places_;
  absl::flat_hash_map<Place, size_t> last_step_;  // For whatever a call reads or makes.
  absl::flat_hash_map<const ir::Value*, size_t> uses_seen_;
};

absl::StatusOr<Executor> Executor::Create(const ir::Graph& graph, const ModulePtr& root,
                                          const Extensions& extensions, FusionTable fusions) {
  ABSL_RETURN_IF_ERROR(CheckOperators(graph, extensions, fusions));
  return Builder(root, extensions, fusions).Build(graph, /*may_not_run=*/false);
}

absl::StatusOr<Value::List> Executor::Run(Value::List inputs, const CallContext& context) const {
  if (inputs.size() != input_count_) {
    return absl::InvalidArgumentError(
        absl::StrCat("the graph takes ", input_count_, " inputs, but got ", inputs.size()));
  }
  ABSL_RETURN_IF_ERROR(context.CheckLive());  // A loop's subgraphs may have no steps.
  const NoAutograd no_autograd;
  Profile* const profile = context.options().profile;
  CallContext inner = context;
  inner.options_.profile = nullptr;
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
    ABSL_RETURN_IF_ERROR(context.CheckLive());
    const Clock::time_point start = profile ? Clock::now() : Clock::time_point();
    const Clock::duration counted = profile ? profile->total_ : Clock::duration();
    const absl::Span<Value> outputs(slots.data() + step.first_output, step.output_count);
    ABSL_RETURN_IF_ERROR(CatchExceptions([&] {
      return step.kernel(gather(step.operands), outputs, step.speaks_for_itself ? context : inner);
    })).SetPrepend()
        << (step.speaks_for_itself ? "" : step.label + ": ");
    for (const Place done : step.last_uses) slots[done] = Value();
    if (!profile) continue;
    const Clock::duration in_parts = profile->total_ - counted;
    profile->Add(&step, step.label, step.module_path, Clock::now() - start - in_parts);
  }
  return ReadAll(results_, gather(result_operands_));
}

}  // namespace regraft
