#include "regraft/graph/fusion/placement.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/fusion/constants.h"
#include "regraft/graph/fusion/fused_operators.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/passes/size_query.h"

namespace regraft::ir {
namespace {

bool IsFloating(const Value& value) { return absl::StrContains(value.type().dtype, "float"); }

class Placer {
 public:
  Placer(Graph& graph, const EffectsOracle& oracle, const std::string& device)
      : graph_(graph), aliases_(graph, oracle), device_(device) {}

  absl::Status PlaceCall(Node& call, bool can_run_there) {
    const auto pulls = [&](const Value* operand) {
      return on_device_.contains(operand) || (IsConstant(*operand) && IsFloating(*operand));
    };
    const bool runs_there = can_run_there && std::ranges::any_of(call.Operands(), pulls);
    if (!runs_there && !aliases_.Writes(call).empty()) {
      return absl::UnimplementedError(absl::StrCat(Describe(call), " writes to a tensor on ",
                                                   device_, " but cannot run there; use the CPU"));
    }
    MoveOperands(call, runs_there);
    // Whatever device a call names is taken to be the host.
    if (runs_there && call.argument("device").is_none()) {
      for (const Value* output : call.outputs()) {
        if (output->type().is_tensor()) on_device_.insert(output);
      }
    } else {
      SettleOutputs(call, /*may_be_anywhere=*/false);
    }
    return absl::OkStatus();
  }

  void MoveOperands(Node& node, bool to_device) {
    std::vector<NamedArgument> arguments = node.arguments();
    for (NamedArgument& named : arguments) {
      named.argument = named.argument.MapValues([&](Value* operand) {
        const bool stays =
            !operand->type().is_tensor() || on_device_.contains(operand) == to_device;
        return Argument(stays ? operand : OtherCopy(*operand, node));
      });
    }
    graph_.SetArguments(node, std::move(arguments));
  }

  // What a module or a container gives `may_be_anywhere`: embeddings on the device, ids on the
  // host.
  void SettleOutputs(Node& node, bool may_be_anywhere) {
    for (Value* output : node.outputs()) {
      if (!output->type().is_tensor() || output->users().empty()) continue;
      const bool to_device = IsWritten(output) || (may_be_anywhere && IsFloating(*output));
      if (!to_device && !may_be_anywhere) continue;
      Node& transfer = graph_.InsertAfter(node, Transfer(*output, to_device));
      graph_.ReplaceUses(*output, transfer.output(),
                         [&](const Node& user) { return &user != &transfer; });
      if (to_device) on_device_.insert(transfer.output());
      if (IsWritten(output)) written_transfers_.insert(transfer.output());
    }
  }

 private:
  bool IsWritten(const Value* value) const {
    return aliases_.IsWritten(value) || written_transfers_.contains(value);
  }

  NodeDef Transfer(Value& value, bool to_device) const {
    return {.target = std::string(kTransferOperator),
            .arguments = {{"self", &value}, {"device", to_device ? device_ : "cpu"}},
            .outputs = {{value.name(), value.type()}},
            .module_stack = value.producer().module_stack()};
  }

  Value* OtherCopy(Value& value, Node& user) {
    Value*& copy = copies_[&value];
    if (copy && !IsWritten(&value)) return copy;
    const bool to_device = !on_device_.contains(&value);
    NodeDef def = Transfer(value, to_device);
    if (IsConstant(value)) def.lowering_info.emplace(kAtLoad, true);
    copy = graph_.InsertBefore(user, std::move(def)).output();
    if (to_device) on_device_.insert(copy);
    return copy;
  }

  Graph& graph_;
  const AliasAnalysis aliases_;
  const std::string& device_;
  absl::flat_hash_set<const Value*> on_device_;
  absl::flat_hash_set<const Value*> written_transfers_;  // Which `aliases_` has not seen.
  absl::flat_hash_map<const Value*, Value*> copies_;
};

}  // namespace

absl::StatusOr<bool> PlaceOnDevice(Graph& graph, const EffectsOracle& oracle,
                                   const std::string& device,
                                   absl::FunctionRef<bool(const Node&)> can_run_there) {
  const size_t before = graph.size();
  Placer placer(graph, oracle, device);
  for (Node* node : graph.Nodes()) {
    if (node->kind() == NodeKind::kOutput) {
      placer.MoveOperands(*node, /*to_device=*/false);
    } else if (node->kind() == NodeKind::kFlatten || node->kind() == NodeKind::kCallModule) {
      placer.SettleOutputs(*node, /*may_be_anywhere=*/true);
    } else if (node->kind() == NodeKind::kCall && !IsSizeQuery(*node) &&
               !node->lowering_info().contains(kAtLoad)) {
      ABSL_RETURN_IF_ERROR(placer.PlaceCall(*node, can_run_there(*node)));
    }
  }
  return graph.size() != before;
}

}  // namespace regraft::ir
