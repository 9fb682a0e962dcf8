#include "regraft/swap/passes/signature_binding.h"

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ops/call.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {
namespace {

using NodeSet = absl::flat_hash_set<const ir::Node*>;
using ValueSet = absl::flat_hash_set<const ir::Value*>;

template <typename... Parts>
absl::Status Stale(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat("its call signature is stale: ", parts...));
}

// Whether a value of `type` can be the child at `position` of the container `spec`.
bool CanBeField(const ir::TreeSpec& spec, size_t position, const ir::Type& type) {
  if (spec.type == kKeyedTensorSpec) {
    return type.is_tensor() && type.sizes.size() >= 2 && type.sizes[1] == TotalWidth(spec);
  }
  const bool is_index = position >= static_cast<size_t>(JaggedField::kLengths);
  return type.is_tensor() && (!is_index || type.dtype.starts_with("int"));
}

absl::Status CheckFields(const ir::TreeSpec& spec, absl::Span<const ir::Argument> leaves) {
  const bool is_container = spec.type != ir::TreeSpec::kList && spec.type != ir::TreeSpec::kDict;
  for (size_t i = 0; i < spec.children.size(); ++i) {
    const ir::TreeSpec& child = spec.children[i];
    if (is_container && child.is_leaf() &&
        !(leaves[0].value() && CanBeField(spec, i, leaves[0].value()->type()))) {
      return Stale("a field of a ", spec.type, " has the wrong type");
    }
    ABSL_RETURN_IF_ERROR(CheckFields(child, leaves));
    leaves.remove_prefix(child.CountLeaves());
  }
  return absl::OkStatus();
}

absl::StatusOr<Structure> Resolve(const ir::Graph& graph, const ir::CallSignature::Tree& tree) {
  if (tree.leaves.size() != tree.spec.CountLeaves()) return Stale("it names no values");
  Structure structure{tree.spec};
  for (const auto& [name, constant] : tree.leaves) {
    ir::Value* value = name.empty() ? nullptr : graph.Find(name);
    if (!name.empty() && !value) return Stale("there is no %", name);
    structure.leaves.push_back(value ? ir::Argument(value) : constant);
  }
  ABSL_RETURN_IF_ERROR(CheckFields(structure.spec, structure.leaves));
  return structure;
}

// Walks back from the results to the operands. Regions are not closed, so the way may lead through
// other modules' nodes, and sizes may come from anywhere; but no other input's data may.
absl::Status CheckDataFlow(const Binding& binding, ValueSet seen, const NodeSet& inside) {
  std::vector<const ir::Value*> pending;
  const auto reach = [&](const ir::Value* value) {
    if (value && seen.insert(value).second) pending.push_back(value);
  };
  for (const ir::Value* result : binding.results) reach(result);
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    const ir::Node& producer = value->producer();
    if (ops::IsSizeQuery(producer) || (value->type().is_scalar() && !inside.contains(&producer))) {
      continue;
    }
    if (producer.kind() == ir::NodeKind::kInput) {
      return Stale("the results depend on %", value->name(), " other than through the operands");
    }
    for (const ir::Value* operand : producer.Operands()) reach(operand);
  }
  return absl::OkStatus();
}

absl::Status CheckOperands(const ValueSet& operands, const Binding& binding,
                           const ir::Region& region, const ir::AliasAnalysis& aliases) {
  absl::flat_hash_set<ir::AliasAnalysis::Group> written;
  for (const ir::Node* node : region.nodes) {
    for (const ir::Value* value : aliases.Writes(*node)) written.insert(aliases.GroupOf(value));
  }
  const ir::Node& position = FirstProducer(binding.results);
  for (const ir::Value* operand : operands) {
    if (!operand->producer().IsBefore(position)) return Stale("an operand comes after a result");
    if (written.contains(aliases.GroupOf(operand))) {
      return absl::FailedPreconditionError("it writes to one of its arguments");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Binding> BindBySignature(const ir::Graph& graph, const ir::Region& region,
                                        const ir::CallSignature& signature,
                                        const ir::AliasAnalysis& aliases) {
  const NodeSet inside(region.nodes.begin(), region.nodes.end());
  Binding binding{.result_spec = signature.result.spec};
  ValueSet operands;
  for (const auto& [keyword, tree] : signature.operands) {
    ABSL_ASSIGN_OR_RETURN(Structure structure, Resolve(graph, tree));
    for (const ir::Argument& leaf : structure.leaves) {
      const ir::Value* value = leaf.value();
      if (!value) continue;
      if (value->type().is_tensor() && inside.contains(&value->producer())) {
        return Stale("the operand %", value->name(), " is computed inside the module");
      }
      operands.insert(value);
    }
    binding.operands.push_back({keyword, std::move(structure)});
  }

  ABSL_ASSIGN_OR_RETURN(const Structure result, Resolve(graph, signature.result));
  bool computes_any = false;
  for (const ir::Argument& leaf : result.leaves) {
    // What only passes through, or was cached by another module, keeps its traced source.
    const bool computed = leaf.value() && inside.contains(&leaf.value()->producer());
    binding.results.push_back(computed ? leaf.value() : nullptr);
    computes_any |= computed;
  }
  if (!computes_any) return Stale("no result is computed inside the module");
  ABSL_RETURN_IF_ERROR(CheckOperands(operands, binding, region, aliases));
  ABSL_RETURN_IF_ERROR(CheckDataFlow(binding, std::move(operands), inside));
  return binding;
}

}  // namespace regraft::swap
