#include "regraft/graph/planning/placement.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/describe.h"
#include "regraft/graph/operators/dispatcher_operators.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/planning/at_load.h"

namespace regraft {
namespace {

bool IsFloating(const ir::Value& value) { return absl::StrContains(value.type().dtype, "float"); }

class Placer {
 public:
  Placer(ir::Graph& graph, const Planning& planning)
      : graph_(graph), aliases_(graph, planning.effects), device_(planning.device.str()) {}

  absl::Status PlaceCall(ir::Node& call, bool can_run_there) {
    const auto pulls = [&](const ir::Value* operand) {
      return on_device_.contains(operand) || (IsConstant(*operand) && IsFloating(*operand));
    };
    const bool runs_there = can_run_there && std::ranges::any_of(call.Operands(), pulls);
    if (!runs_there && !aliases_.Writes(call).empty()) {
      return absl::UnimplementedError(absl::StrCat(ir::Describe(call), " writes to a tensor on ",
                                                   device_, " but cannot run there; use the CPU"));
    }
    MoveOperands(call, runs_there);
    // Whatever device a call names is taken to be the host.
    if (runs_there && call.argument("device").is_none()) {
      for (const ir::Value* output : call.outputs()) {
        if (output->type().is_tensor()) on_device_.insert(output);
      }
    } else {
      SettleOutputs(call, /*may_be_anywhere=*/false);
    }
    return absl::OkStatus();
  }

  void MoveOperands(ir::Node& node, bool to_device) {
    std::vector<ir::NamedArgument> arguments = node.arguments();
    for (ir::NamedArgument& named : arguments) {
      named.argument = named.argument.MapValues([&](ir::Value* operand) {
        const bool stays =
            !operand->type().is_tensor() || on_device_.contains(operand) == to_device;
        return ir::Argument(stays ? operand : OtherCopy(*operand, node));
      });
    }
    graph_.SetArguments(node, std::move(arguments));
  }

  // What a module or a container gives `may_be_anywhere`: embeddings on the device, ids on the
  // host.
  void SettleOutputs(ir::Node& node, bool may_be_anywhere) {
    for (ir::Value* output : node.outputs()) {
      if (!output->type().is_tensor() || output->users().empty()) continue;
      const bool to_device = IsWritten(output) || (may_be_anywhere && IsFloating(*output));
      if (!to_device && !may_be_anywhere) continue;
      ir::Node& transfer = graph_.InsertAfter(node, Transfer(*output, to_device));
      graph_.ReplaceUses(*output, transfer.output(),
                         [&](const ir::Node& user) { return &user != &transfer; });
      if (to_device) on_device_.insert(transfer.output());
      if (IsWritten(output)) written_transfers_.insert(transfer.output());
    }
  }

 private:
  bool IsWritten(const ir::Value* value) const {
    return aliases_.IsWritten(value) || written_transfers_.contains(value);
  }

  ir::NodeDef Transfer(ir::Value& value, bool to_device) const {
    return {.target = std::string(kTransferOperator),
            .arguments = {{"self", &value}, {"device", to_device ? device_ : "cpu"}},
            .outputs = {{value.name(), value.type()}},
            .module_stack = value.producer().module_stack()};
  }

  ir::Value* OtherCopy(ir::Value& value, ir::Node& user) {
    ir::Value*& copy = copies_[&value];
    if (copy && !IsWritten(&value)) return copy;
    const bool to_device = !on_device_.contains(&value);
    ir::NodeDef def = Transfer(value, to_device);
    if (IsConstant(value)) def.lowering_info.emplace(kAtLoad, true);
    copy = graph_.InsertBefore(user, std::move(def)).output();
    if (to_device) on_device_.insert(copy);
    return copy;
  }

  ir::Graph& graph_;
  const ir::AliasAnalysis aliases_;
  const std::string device_;
  absl::flat_hash_set<const ir::Value*> on_device_;
  absl::flat_hash_set<const ir::Value*> written_transfers_;  // Which `aliases_` has not seen.
  absl::flat_hash_map<const ir::Value*, ir::Value*> copies_;
};

}  // namespace

absl::StatusOr<bool> PlaceOnDevice(ir::Graph& graph, Planning& planning) {
  const size_t before = graph.size();
  Placer placer(graph, planning);
  for (ir::Node* node : graph.Nodes()) {
    if (node->kind() == ir::NodeKind::kOutput) {
      placer.MoveOperands(*node, /*to_device=*/false);
    } else if (node->kind() == ir::NodeKind::kFlatten ||
               node->kind() == ir::NodeKind::kCallModule) {
      placer.SettleOutputs(*node, /*may_be_anywhere=*/true);
    } else if (node->kind() == ir::NodeKind::kCall && !ops::IsSizeQuery(*node) &&
               !node->lowering_info().contains(kAtLoad)) {
      ABSL_RETURN_IF_ERROR(
          placer.PlaceCall(*node, RunsOn(planning.device.type(), *node, planning.extensions)));
    }
  }
  return graph.size() != before;
}

absl::StatusOr<Kernel> BindTransfer(CallSite& site) {
  return [device = at::Device(*site.Take("device").As<std::string>())](
             Operands operands, absl::Span<Value> outputs, const CallContext&) {
    const auto* tensor = operands[0]->As<at::Tensor>();
    outputs[0] = tensor ? Value(tensor->to(device)) : *operands[0];
    return absl::OkStatus();
  };
}

}  // namespace regraft
