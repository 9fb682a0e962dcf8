#include "regraft/swap/samples/sample_layout.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/batch/analysis.h"
#include "regraft/graph/batch/assertions.h"
#include "regraft/graph/batch/lone_sample.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/runtime/schema_effects.h"
#include "regraft/swap/batch/bare_bags.h"
#include "regraft/swap/batch/input_flows.h"
#include "regraft/swap/batch/sparse_rules.h"
#include "regraft/swap/signature/derive.h"
#include "regraft/swap/signature/text.h"
#include "regraft/swap/sparse_extensions.h"

namespace regraft::swap {
namespace {

using batch::Flow;
using Axis = Signature::Axis;
using Kind = Placement::Kind;
using Port = Signature::Port;

// For each of LeafPorts, where its leaves start among the graph's. Then their number.
void AppendFirstLeaves(const ir::TreeSpec& spec, std::vector<size_t>& firsts) {
  if (spec.type != ir::TreeSpec::kList && spec.type != ir::TreeSpec::kDict)
    return firsts.push_back(firsts.back() + spec.CountLeaves());
  for (const ir::TreeSpec& child : spec.children) AppendFirstLeaves(child, firsts);
}

std::vector<size_t> FirstLeaves(const ir::TreeSpec& spec) {
  std::vector<size_t> firsts = {0};
  AppendFirstLeaves(spec, firsts);
  return firsts;
}

// An export need not tie all inputs' first sizes to the batch, even if they must equal it.
enum class Batched { kAsInSignature, kAlsoDynamicFirstAxes };

Placement ByShape(const Port& port, Batched batched) {
  if (port.kind == Port::Kind::kJaggedTensor || port.kind == Port::Kind::kKeyedJaggedTensor)
    return {Kind::kBags};
  const auto axis = std::ranges::find(port.shape, Axis::Kind::kBatch, &Axis::kind);
  if (axis != port.shape.end()) return {Kind::kRows, axis - port.shape.begin()};
  const bool leads = batched == Batched::kAlsoDynamicFirstAxes && !port.shape.empty() &&
                     port.shape[0].kind != Axis::Kind::kFixed;
  return {leads ? Kind::kRows : Kind::kWhole};
}

// Names the break at which `value` comes to depend on other samples. Where that reaches it through
// a write, this is the graph's first.
absl::Status WhyNotApart(const ir::Value* value, const ir::Graph& graph,
                         const batch::Analysis& analysis) {
  while (true) {
    const std::vector<ir::Value*> operands = value->producer().Operands();
    const auto earlier =
        std::ranges::find_if(operands, [&](auto* operand) { return !analysis.Of(operand).apart; });
    if (earlier == operands.end()) break;
    value = *earlier;
  }
  const ir::Node* cause = &value->producer();
  for (const ir::Node* node : graph.Nodes()) {
    if (!analysis.BreakAt(*cause) && analysis.BreakAt(*node)) cause = node;
  }
  const batch::Break* broken = analysis.BreakAt(*cause);
  return absl::FailedPreconditionError(
      absl::StrCat(Describe(*cause), " ",
                   broken ? broken->why : "gives a value that depends on the whole batch"));
}

class Locator {
 public:
  explicit Locator(const Program& program)
      : program_(program),
        signature_(DeriveSignature(program.graph, program.interface)),
        inputs_(program.graph.Inputs()),
        first_inputs_(FirstLeaves(program.interface.inputs)) {}

  SampleLayout Guess(Batched batched) const {
    SampleLayout layout;
    absl::flat_hash_map<const ir::Value*, size_t> tensors;
    for (const Port* port : LeafPorts(signature_.inputs)) {
      const size_t index = layout.inputs.size();
      if (port->kind == Port::Kind::kTensor) tensors[inputs_[first_inputs_[index]]] = index;
      layout.inputs.push_back(ByShape(*port, batched));
    }
    for (const auto& [bounds, form, per_id, keys] : FindBareBags(program_.graph)) {
      const auto is_tensor = [&](const ir::Value* input) { return tensors.contains(input); };
      if (per_id.empty() || !is_tensor(bounds) || !std::ranges::all_of(per_id, is_tensor)) continue;
      const size_t index = tensors[bounds];
      for (const ir::Value* ids : per_id)
        layout.inputs[tensors[ids]] = {Kind::kIds, 0, index, keys};
      const Kind kind = form == BareBags::Bounds::kStarts    ? Kind::kStarts
                        : form == BareBags::Bounds::kOffsets ? Kind::kOffsets
                                                             : Kind::kLengths;
      layout.inputs[index] = {kind, 0, index, keys};
    }
    for (const Port* port : LeafPorts({&signature_.output, 1})) {
      layout.outputs.push_back(ByShape(*port, batched));
    }
    return layout;
  }

  absl::StatusOr<SampleLayout> Prove(Batched batched) const {
    if (!signature_.batch) return absl::FailedPreconditionError("no input has a batch axis");
    SampleLayout layout = Guess(batched);
    ABSL_ASSIGN_OR_RETURN(batch::FlowState state, FlowsOf(layout.inputs));
    state.has_several = true;
    const batch::Analysis analysis(program_.graph, std::move(state),
                                   SchemaEffects(SparseExtensions()),
                                   BareBagRules(program_.graph, SparseRules()));
    const auto squeezed = batch::SqueezedForOneSample(program_.graph, analysis.state());
    layout.holds_for_one = squeezed.has_value();
    if (const ir::Node* assertion =
            batch::FindAssertionOnTheWholeBatch(program_.graph, analysis.state()))
      layout.whole_batch_assertion = Describe(*assertion);
    const std::vector<size_t> firsts = FirstLeaves(program_.interface.outputs);
    for (size_t i = 0; i < layout.outputs.size(); ++i) {
      for (size_t leaf = firsts[i]; leaf < firsts[i + 1]; ++leaf) {
        const ir::Value* result = program_.graph.output_node().argument(leaf).value();
        const Flow& flow = analysis.Of(result);
        if (!flow.splits_by_sample()) return WhyNotApart(result, program_.graph, analysis);
        if (layout.outputs[i].kind == Kind::kBags) continue;
        const bool has_rows = flow.SameLayout(Flow::Samples(flow.axis));
        if (!has_rows && flow.kind != Flow::Kind::kFixed) {
          return absl::FailedPreconditionError(absl::StrCat(
              Describe(result->producer()), " gives a result with no axis that is just the batch"));
        }
        layout.outputs[i] = {has_rows ? Kind::kRows : Kind::kWhole, flow.axis};
        layout.outputs[i].is_squeezed = squeezed && squeezed->contains(result);
      }
    }
    return layout;
  }

 private:
  absl::StatusOr<batch::FlowState> FlowsOf(const std::vector<Placement>& placements) const {
    std::vector<Flow> flows(inputs_.size());
    for (size_t i = 0; i < placements.size(); ++i) {
      const auto& [kind, axis, bounds, keys, is_squeezed] = placements[i];
      if (kind == Kind::kWhole || kind == Kind::kBags) continue;
      Flow& flow = flows[first_inputs_[i]];
      const batch::Bags bags{inputs_[first_inputs_[bounds]], 0, std::max<int64_t>(keys.size(), 1)};
      if (kind == Kind::kRows || kind == Kind::kStarts) flow = Flow::Samples(axis);
      if (kind == Kind::kIds) flow = Flow::Ids(bags);
      if (kind == Kind::kOffsets) flow = Flow::Offsets(bags);
      if (kind == Kind::kLengths) flow = Flow::Lengths(bags);
    }
    const bool is_static = signature_.batch->min == signature_.batch->max;
    const batch::Extent batch =
        is_static ? signature_.batch->min : batch::Extent::Symbol("the batch");
    ABSL_ASSIGN_OR_RETURN(batch::FlowState state,
                          InputFlows(program_.graph, program_.interface, batch, is_static, flows));
    for (size_t i = 0; i < placements.size(); ++i) {
      // They are as many as the samples, but each depends on the samples before it.
      if (placements[i].kind == Kind::kStarts)
        state.flows[inputs_[first_inputs_[i]]] = {.kind = Flow::Kind::kSize};
    }
    return state;
  }

  const Program& program_;
  Signature signature_;
  std::vector<ir::Value*> inputs_;
  std::vector<size_t> first_inputs_;
};

}  // namespace

absl::StatusOr<SampleLayout> ProveSampleLayout(const Program& program,
                                               const ExportFindings& findings) {
  // Only running the eager model shows that a fixed export uses its batch size as a number.
  if (const std::string fault = findings.padding_fault.value_or(""); !fault.empty())
    return absl::FailedPreconditionError(fault);
  const Locator locator(program);
  absl::StatusOr<SampleLayout> layout = locator.Prove(Batched::kAlsoDynamicFirstAxes);
  if (layout.ok()) return layout;
  absl::StatusOr<SampleLayout> with_one_user = locator.Prove(Batched::kAsInSignature);
  return with_one_user.ok() ? std::move(with_one_user) : std::move(layout);
}

SampleLayout GuessSampleLayout(const Program& program) {
  return Locator(program).Guess(Batched::kAlsoDynamicFirstAxes);
}

}  // namespace regraft::swap
