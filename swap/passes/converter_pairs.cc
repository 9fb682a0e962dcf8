#include "regraft/swap/passes/converter_pairs.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {
namespace {

constexpr std::string_view kToDict = "ComputeKJTToJTDict";
constexpr std::string_view kFromDict = "ComputeJTDictToKJT";

// The operand of `node`, if it calls a module of that type.
ir::Value* OperandOf(const ir::Node& node, std::string_view type) {
  const bool calls = node.kind() == ir::NodeKind::kCallModule && !node.module_stack().empty() &&
                     node.module_stack().back().type == type && node.arguments().size() == 1;
  return calls ? node.argument(0).value() : nullptr;
}

// A node that builds `structure` or takes it apart, and so knows its spec and leaves. May be null.
const ir::Node* Witness(const ir::Value& structure) {
  if (structure.producer().kind() == ir::NodeKind::kUnflatten) return &structure.producer();
  const auto flatten =
      std::ranges::find(structure.users(), ir::NodeKind::kFlatten, &ir::Node::kind);
  return flatten == structure.users().end() ? nullptr : *flatten;
}

bool SurvivesDict(const ir::Node& witness) {
  const ir::TreeSpec& spec = witness.spec();
  const absl::flat_hash_set<std::string_view> unique(spec.keys.begin(), spec.keys.end());
  return spec.type == kKeyedJaggedTensorSpec && !unique.empty() &&
         unique.size() == spec.keys.size() && !LeafOf(spec, JaggedField::kStrides) &&
         !LeafOf(spec, JaggedField::kInverseIndices);
}

bool SurvivesKeyedJagged(const ir::Node& witness) {
  const std::vector<ir::TreeSpec>& entries = witness.spec().children;
  if (witness.spec().type != ir::TreeSpec::kDict || entries.empty()) return false;
  const std::vector<ir::Value*> leaves =
      witness.kind() == ir::NodeKind::kUnflatten
          ? witness.Operands()
          : std::vector(witness.outputs().begin(), witness.outputs().end());
  if (leaves.size() != witness.spec().CountLeaves()) return false;

  std::optional<std::vector<std::string_view>> common;  // The dtypes of the values and weights.
  size_t first = 0;
  for (const ir::TreeSpec& entry : entries) {
    if (entry.type != kJaggedTensorSpec) return false;
    std::vector<std::string_view> dtypes;
    for (const JaggedField field : {JaggedField::kValues, JaggedField::kWeights}) {
      const std::optional<size_t> leaf = LeafOf(entry, field);
      if (leaf && leaves[first + *leaf]->type().sizes.size() != 1) return false;
      dtypes.push_back(leaf ? std::string_view(leaves[first + *leaf]->type().dtype) : "");
    }
    if (common && *common != dtypes) return false;
    common = std::move(dtypes);
    first += entry.CountLeaves();
  }
  return true;
}

// What went into the round trip that ends at `second`, if the same comes out.
ir::Value* RoundTripSource(const ir::Node& second) {
  const bool through_dict = OperandOf(second, kFromDict) != nullptr;
  const ir::Value* middle = OperandOf(second, through_dict ? kFromDict : kToDict);
  ir::Value* source =
      middle ? OperandOf(middle->producer(), through_dict ? kToDict : kFromDict) : nullptr;
  const ir::Node* witness = source ? Witness(*source) : nullptr;
  return witness && (through_dict ? SurvivesDict : SurvivesKeyedJagged)(*witness) ? source
                                                                                  : nullptr;
}

}  // namespace

bool CancelConverterPairs(ir::Graph& graph) {
  bool changed = false;
  for (ir::Node* node : graph.Nodes()) {
    ir::Value* source = RoundTripSource(*node);
    if (!source) continue;
    graph.ReplaceUses(*node->output(), source);
    graph.Erase(*node);
    changed = true;
  }
  return changed;
}

}  // namespace regraft::swap
