#include "regraft/swap/signature/graph_sizes.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/serialization/jagged_sizes.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {
namespace {

bool Regroups(const ir::Node* node) {
  return node->kind() == ir::NodeKind::kCallModule && !node->module_stack().empty() &&
         node->module_stack().back().type == "KTRegroupAsDict";
}

// Appends the batch size of each keyed container in `spec`.
void AppendBatches(const ir::TreeSpec& spec, absl::Span<const ir::Type> leaves,
                   std::vector<ir::SizeExpr>& batches) {
  if (spec.type == kKeyedJaggedTensorSpec) {
    batches.push_back(JaggedSizes(spec, leaves).batch);
  } else if (spec.type == kKeyedTensorSpec) {
    if (!leaves.empty() && !leaves[0].sizes.empty()) batches.push_back(leaves[0].sizes[0]);
  } else {
    for (const ir::TreeSpec& child : spec.children) {
      AppendBatches(child, leaves.first(child.CountLeaves()), batches);
      leaves.remove_prefix(child.CountLeaves());
    }
  }
}

// A plain trace regroups with fbgemm's operators, which all take the rows under this name.
void EquatePooledRows(const ir::Node& node, SizeSolver& solver) {
  const ir::SizeExpr* first = nullptr;
  node.argument("pooled_embs").ForEachItem([&](const ir::Argument& item) {
    if (!item.value() || item.value()->type().sizes.empty()) return;
    const ir::SizeExpr& rows = item.value()->type().sizes[0];
    if (!first) first = &rows;
    solver.Equate(rows, *first);
  });
}

}  // namespace

void AddGraphSizes(const ir::Graph& graph, SizeSolver& solver) {
  absl::flat_hash_map<const ir::Value*, ir::SizeExpr> batch_of;  // For structured values.
  for (const ir::Node* node : graph.Nodes()) {
    for (const ir::Value* output : node->outputs()) {
      if (!output->type().is_tensor()) continue;
      for (const ir::SizeExpr& size : output->type().sizes) solver.PreferPositive(size);
    }
    EquatePooledRows(*node, solver);
    const bool builds = node->kind() == ir::NodeKind::kUnflatten;
    if (!builds && node->kind() != ir::NodeKind::kCallModule) continue;

    std::vector<ir::SizeExpr> batches;
    std::vector<ir::Type> types;
    for (const ir::Value* operand : node->Operands()) {
      const auto known = batch_of.find(operand);
      if (known != batch_of.end()) batches.push_back(known->second);
      types.push_back(operand->type());
    }
    if (builds && types.size() == node->spec().CountLeaves()) {
      AppendBatches(node->spec(), types, batches);
    }
    if (batches.empty() || node->outputs().empty()) continue;
    batch_of[node->output()] = batches[0];
    if (Regroups(node) || (builds && std::ranges::any_of(node->output()->users(), Regroups))) {
      for (const ir::SizeExpr& batch : batches) solver.Equate(batch, batches[0]);
    }
  }
}

}  // namespace regraft::swap
