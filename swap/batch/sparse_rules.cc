#include "regraft/swap/batch/sparse_rules.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "regraft/graph/batch/bag_rules.h"
#include "regraft/graph/batch/follow_axis.h"
#include "regraft/swap/batch/key_access.h"
#include "regraft/swap/lowering/module_roles.h"

namespace regraft::swap {
namespace {

using batch::Bags;
using batch::Flow;
using batch::FlowState;
using batch::Outcome;
using Kind = Flow::Kind;
using Rule = std::optional<Outcome>;  // Nothing if it does not apply.

constexpr std::string_view kStrayIds = "is given ids with lengths that may not be theirs";

// Whether every operand but `changed` is the same with empty samples added.
bool OthersIgnoreEmptySamples(const ir::Node& node, const ir::Value* changed,
                              const FlowState& state) {
  return std::ranges::all_of(node.Operands(), [&](const ir::Value* operand) {
    return operand == changed || state.Of(operand).ignores_empty_samples();
  });
}

Rule OnOffsets(const ir::Node& node, std::string_view name, const FlowState& state) {
  std::vector<const ir::Value*> levels;
  node.argument("offsets").ForEachItem([&](auto& item) { levels.push_back(item.value()); });
  const Flow& offsets = state.Of(levels.size() == 1 ? levels[0] : nullptr);
  if (offsets.kind != Kind::kOffsets || !OthersIgnoreEmptySamples(node, levels[0], state)) {
    return {};
  }
  if (name == "offsets_range") {  // Each id's place in its bag.
    if (offsets.bags.known()) return Outcome{{Flow::Ids(offsets.bags)}};
    return Outcome::MixesIds({Flow()}, kStrayIds);
  }
  Rule rows = batch::RowForEachBag(levels[0], {node.argument("values").value()}, state);
  const auto is_count = [&](auto* operand) { return state.Of(operand).kind == Kind::kCounts; };
  if (rows && std::ranges::any_of(node.Operands(), is_count)) {
    rows->broken = batch::Break{"pads to a length that depends on all ids", true};
  }
  return rows;
}

// (permute, lengths, values, weights, ...) gives (lengths, values, weights).
Rule PermuteKeys(const ir::Node& node, const FlowState& state) {
  const ir::Value* lengths = node.argument("lengths").value();
  const Flow& given = state.Of(lengths);
  const std::optional<int64_t> keys = state.Size(*node.output(), 0).constant();
  if (!given.is_lengths() || given.axis != 1 || !OthersIgnoreEmptySamples(node, lengths, state)) {
    return std::nullopt;
  }
  const Bags bags{node.output(), 0, keys.value_or(0)};
  Outcome permuted{std::vector(node.outputs().size(), Flow::Ids(bags))};
  permuted.flows[0] = given;
  permuted.flows[0].bags = bags;
  bool is_proved =
      keys && given.outer == 1 && state.Of(node.argument(0).value()).kind == Kind::kFixed;
  for (const char* name : {"values", "weights"}) {
    const ir::Value* per_id = node.argument(name).value();
    is_proved &= !per_id || (state.Of(per_id).SameLayout(Flow::Ids({})) &&
                             state.Of(per_id).bags == given.bags);
  }
  return is_proved ? permuted : Outcome::MixesIds(permuted.flows, kStrayIds);
}

Rule Regroup(const ir::Node& node, const FlowState& state) {
  ops::AxisMaps maps;
  node.argument("pooled_embs").ForEachItem([&](const ir::Argument& item) {
    if (item.value() && ops::Rank(*item.value()) == 2) {
      maps.push_back({item.value(), {0, ops::kMixed}});
    }
  });
  batch::Operands carriers = batch::DataOperands(ops::Call(node), state);
  std::erase_if(carriers, [&](auto* value) { return state.Of(value).kind == Kind::kFixed; });
  Outcome outcome = batch::FollowAxis(maps, carriers, state);
  if (outcome.broken || outcome.flows[0].kind != Kind::kSamples) return std::nullopt;
  return Outcome{std::vector(node.outputs().size(), outcome.flows[0])};
}

Rule OfFbgemm(const ir::Node& node, const FlowState& state) {
  std::string_view name = node.target();
  if (!absl::ConsumePrefix(&name, "fbgemm.") || node.outputs().empty()) return std::nullopt;
  name = name.substr(0, name.find('.'));
  if (name == "asynchronous_complete_cumsum") {
    const ir::Value* lengths = node.argument(0).value();
    const Flow& flow = state.Of(lengths);
    if (!flow.is_lengths() || ops::Rank(*lengths) != 1) return std::nullopt;
    return Outcome{{{.kind = Kind::kOffsets, .outer = flow.outer, .bags = flow.bags}}};
  }
  if (name == "offsets_range" || name == "jagged_2d_to_dense" || name == "jagged_to_padded_dense" ||
      name == "jagged_to_padded_dense_forward") {
    return OnOffsets(node, name, state);
  }
  if (name == "permute_2D_sparse_data") return PermuteKeys(node, state);
  if (name == "permute_multi_embedding" || name == "permute_multi_embedding_function") {
    return Regroup(node, state);
  }
  return std::nullopt;
}

// Whether the node calls a lookup on plain tensors of ids, as raise-embeddings makes it.
bool LooksUpTensors(const ir::Node& node) {
  const ir::Value* first = node.argument(0).value();
  return RoleOf(node) == ModuleRole::kEmbeds && first && first->type().is_tensor();
}

// The rows lie as their ids do. `node` takes the result of `lookup` apart.
Outcome RowsOfIds(const ir::Node& node, const ir::Node& lookup, const FlowState& state) {
  Outcome outcome;
  for (const ir::Value* ids : lookup.Operands()) {
    Flow& flow = outcome.flows.emplace_back(state.Of(ids));
    if (flow.kind != Kind::kSamples && flow.kind != Kind::kIds && flow.kind != Kind::kFixed) {
      return Outcome::Mixes("looks up ids that depend on other samples");
    }
    flow.zero_if_empty = false;
    if (flow.kind != Kind::kIds) flow.bags = {};
    flow.uniform_axes &= (uint64_t{1} << std::min(ops::Rank(*ids), ops::kMaxRank)) - 1;
  }
  outcome.flows.resize(node.outputs().size(), Flow::Lost());
  return outcome;
}

// A structure is all bags or all rows, or else only what graph/ can tell of it.
class ContainerRules {
 public:
  Rule operator()(const ir::Node& node, const FlowState& state) {
    if (LooksUpTensors(node)) return Outcome{{Flow::Lost()}};
    const ir::Value* whole =
        node.kind() == ir::NodeKind::kFlatten ? node.argument(0).value() : nullptr;
    if (whole && LooksUpTensors(whole->producer()))
      return RowsOfIds(node, whole->producer(), state);
    if (Rule outcome = AccessOneKey(ops::Call(node), state)) return outcome;
    const auto is_idle = [&](auto* operand) { return state.Of(operand).ignores_empty_samples(); };
    if (std::ranges::all_of(node.Operands(), is_idle)) return std::nullopt;
    switch (node.kind()) {
      case ir::NodeKind::kUnflatten:
        return Unflatten(node, state);
      case ir::NodeKind::kFlatten:
        return Flatten(node, state);
      case ir::NodeKind::kCallModule:
        return CallModule(node, state);
      case ir::NodeKind::kCall:
        return OfFbgemm(node, state);
      default:
        return std::nullopt;
    }
  }

 private:
  Outcome Unflatten(const ir::Node& node, const FlowState& state) {
    const std::vector<SpecLeaf> leaves = SpecLeaves(node.spec());
    bool are_bags = true;
    bool are_rows = true;
    bool ids_fit = true;
    for (size_t i = 0; i < leaves.size(); ++i) {
      const SpecLeaf& leaf = leaves[i];
      const Flow& flow = state.Of(node.argument(i).value());
      are_rows &= !leaf.field && flow.SameLayout(Flow::Samples());
      if (!leaf.field) {
        are_bags &= flow.kind == Kind::kBags;
        continue;
      }
      const Flow wanted = JaggedLeafFlow(leaf, {.keys = leaf.keys});
      const bool fits = wanted.kind != Kind::kLost && flow.SameLayout(wanted) &&
                        flow.zero_if_empty == wanted.zero_if_empty;
      are_bags &= leaf.is_per_id() ? flow.ignores_empty_samples() : fits;
      ids_fit &= fits && flow.bags.known() &&
                 flow.bags == state.Of(node.argument(leaf.first_leaf).value()).bags;
    }
    if (!are_bags) return {{are_rows ? Flow::Samples() : Flow::Lost()}};
    Flow whole{.kind = Kind::kBags};
    if (!ids_fit) return Outcome::MixesIds({whole}, kStrayIds);
    if (leaves[0].container == &node.spec()) {
      whole.bags = state.Of(node.argument(0).value()).bags;
      keys_[node.output()] = &node.spec().keys;
    }
    return {{whole}};
  }

  Outcome Flatten(const ir::Node& node, const FlowState& state) {
    const ir::Value* given = node.argument(0).value();
    const Flow& whole = state.Of(given);
    Outcome outcome;
    for (const SpecLeaf& leaf : SpecLeaves(node.spec())) {
      if (whole.kind != Kind::kBags || !leaf.field) {
        // Bags may come beside rows, but are none.
        outcome.flows.push_back(
            {leaf.field && whole.kind == Kind::kSamples ? Kind::kLost : whole.kind});
        continue;
      }
      const Bags own{node.output(leaf.first_leaf), 0, leaf.keys};
      outcome.flows.push_back(
          JaggedLeafFlow(leaf, BagsWithin(given, whole.bags, leaf).value_or(own)));
    }
    return outcome;
  }

  // The bags of the leaf's container, if they are among those that `given` was made from.
  std::optional<Bags> BagsWithin(const ir::Value* given, const Bags& all, const SpecLeaf& leaf) {
    const auto found = keys_.find(given);
    if (found == keys_.end() || !all.known()) return std::nullopt;
    const std::vector<std::string>& keys = *found->second;
    if (leaf.container->keys == keys && leaf.name.empty()) return all;
    const auto [places, is_new] = places_.try_emplace(&keys);
    for (int64_t place = 0; is_new && place < std::ssize(keys); ++place) {
      const auto [entry, is_first] = places->second.try_emplace(keys[place], place);
      if (!is_first) entry->second = kRepeated;
    }
    const auto place = places->second.find(leaf.name);
    if (!leaf.container->keys.empty() || place == places->second.end() ||
        place->second == kRepeated) {
      return std::nullopt;
    }
    return all.Keys(place->second, 1);
  }

  Outcome CallModule(const ir::Node& node, const FlowState& state) {
    const ModuleRole role = RoleOf(node);
    if (role == ModuleRole::kUnknown) return Outcome::Mixes("is not known to keep samples apart");
    const ir::Value* operand = node.argument(0).value();
    const Flow& given = state.Of(operand);
    const bool fits = role == ModuleRole::kRegroups ? given.SameLayout(Flow::Samples())
                                                    : given.kind == Kind::kBags;
    if (!fits || node.Operands().size() != 1) {
      return Outcome::Mixes("is given features that are not known to be whole samples");
    }
    if (role == ModuleRole::kPools || role == ModuleRole::kRemapsAndPools)
      return {{Flow::Samples()}};
    if (const auto found = keys_.find(operand); found != keys_.end()) {
      const std::vector<std::string>* keys = found->second;
      keys_[node.output()] = keys;
    }
    return {{given}};
  }

  // For a structure that comes from one container, that container's keys.
  absl::flat_hash_map<const ir::Value*, const std::vector<std::string>*> keys_;
  static constexpr int64_t kRepeated = -1;
  absl::flat_hash_map<const std::vector<std::string>*,
                      absl::flat_hash_map<std::string_view, int64_t>>
      places_;
};

}  // namespace

batch::MoreRules SparseRules() { return ContainerRules(); }

Flow JaggedLeafFlow(const SpecLeaf& leaf, Bags bags) {
  if (leaf.is_per_id()) return Flow::Ids(bags);
  if (leaf.field == JaggedField::kLengths) return Flow::Lengths(bags);
  return leaf.field == JaggedField::kOffsets ? Flow::Offsets(bags) : Flow::Lost();
}

}  // namespace regraft::swap
