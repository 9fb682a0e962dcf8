#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ops/bags.h"
#include "regraft/graph/ops/emit.h"
#include "regraft/graph/passes/dead_code.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/sparse/key_list.h"
#include "regraft/swap/passes/jagged_inputs.h"
#include "regraft/swap/passes/key_slicing.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/passes/raised_lookup.h"

namespace regraft::swap {
namespace {

using ir::Argument;
using ops::Op;

// An `embedding_bag` call that a native lookup can do.
struct Bag {
  ir::Node* node;
  std::string table_name;
  EmbeddingTable table;
  Pooling pooling;
  ir::Value* ids;
  ir::Value* offsets;
  ir::Value* weights;  // May be null.
  bool has_last_offset;
};

// The bags that become one lookup.
struct Group {
  std::string owner;
  std::optional<KeySlicingMatcher::Key> source;  // Nothing for a bag on its own.
  std::vector<std::pair<Bag, size_t>> bags;      // Each with the index of its key.
};

// "user" of "sparse.embedding_bags.user.weight".
std::string TableName(std::string_view weight) {
  const std::vector<std::string_view> parts = absl::StrSplit(weight, '.');
  return std::string(parts.size() > 1 && parts.back() == "weight" ? parts.end()[-2] : parts.back());
}

// The collection that an `nn.EmbeddingBag` is in, or else the innermost module.
std::string OwnerOf(const ir::Node& bag) {
  const std::string path = "." + (bag.module_stack().empty() ? "" : bag.module_stack().back().path);
  const size_t end = path.rfind(".embedding_bags.");
  return end == 0 ? "" : path.substr(1, end == std::string::npos ? end : end - 1);
}

std::optional<Bag> MatchBag(ir::Node& node, const Module& root, const ir::AliasAnalysis& aliases) {
  const ops::Call call(node);
  if (!call.Is(Op::kEmbeddingBag)) return std::nullopt;
  const auto is_written = [&](const ir::Value* operand) { return aliases.IsWritten(operand); };
  const ir::Value* weight = call.operand("weight");
  ir::Value* ids = call.operand("indices");
  ir::Value* offsets = call.operand("offsets");
  const bool sums = call["mode"] == Argument(0);
  if (!weight || weight->producer().kind() != ir::NodeKind::kAttribute || !ids || !offsets ||
      ops::Rank(*ids) != 1 || !(sums || call["mode"] == Argument(1)) ||
      ops::PaddingOf(call) != ops::kNoPadding || !ops::GivesOnlyRows(call) ||
      std::ranges::any_of(node.Operands(), is_written)) {
    return std::nullopt;
  }
  const std::string& name = weight->producer().target();
  const at::Tensor rows = root.FindBuffer(name);
  if (!rows.defined() || rows.is_meta()) return std::nullopt;
  absl::StatusOr<EmbeddingTable> table = EmbeddingTable::FromWeights(rows);
  if (!table.ok()) return std::nullopt;
  return Bag{.node = &node,
             .table_name = TableName(name),
             .table = *std::move(table),
             .pooling = sums ? Pooling::kSum : Pooling::kMean,
             .ids = ids,
             .offsets = offsets,
             .weights = call.operand("per_sample_weights"),
             .has_last_offset = ops::HasLastOffset(call)};
}

std::vector<Group> FindGroups(Program& program, const ir::AliasAnalysis& aliases,
                              KeySlicingMatcher& matcher) {
  std::vector<Group> groups;
  absl::flat_hash_map<std::tuple<std::string, const ir::Node*, const ir::Value*>, size_t> index_of;
  for (ir::Node* node : program.graph.Nodes()) {
    std::optional<Bag> bag = MatchBag(*node, *program.root, aliases);
    if (!bag) continue;
    auto key =
        bag->has_last_offset ? matcher.Match(bag->ids, bag->offsets, bag->weights) : std::nullopt;
    if (key &&
        (aliases.IsWritten(key->lengths) || (key->weights && aliases.IsWritten(key->weights)))) {
      key.reset();
    }
    const std::string owner = OwnerOf(*node);
    size_t index = groups.size();
    if (key)
      index =
          index_of.try_emplace({owner, &bag->ids->producer(), key->weights}, index).first->second;
    if (index == groups.size()) groups.push_back({owner, key});
    groups[index].bags.emplace_back(*std::move(bag), key ? key->index : 0);
  }
  return groups;
}

Argument OrNone(ir::Value* value) { return value ? Argument(value) : Argument(); }

// The bag's offsets, with the one at the end that `embedding_bag` may go without.
ir::Value* CompleteOffsets(ir::Graph& graph, const Bag& bag) {
  if (bag.has_last_offset) return bag.offsets;
  const ops::Emitter emit(graph, *bag.node, "offsets");
  const std::string& dtype = bag.offsets->type().dtype;
  const ir::Type kInt{ir::Type::Kind::kInt};
  ir::Value* count = emit(Op::kSize, {{"self", bag.ids}, {"dim", 0}}, kInt);
  // With no bags, the only offset must be 0.
  ir::Value* bags = emit(Op::kSize, {{"self", bag.offsets}, {"dim", 0}}, kInt);
  count = emit("torch.sym_ite", {{"", bags}, {"", count}, {"", 0}}, kInt);
  ir::Value* last =
      emit(Op::kFull, {{"self", bag.offsets}, {"size", Argument::List{1}}, {"fill_value", count}},
           ir::Type::Tensor(dtype, {1}));
  return emit(Op::kCat, {{"tensors", Argument::List{bag.offsets, last}}},
              ir::Type::Tensor(dtype, {ir::SizeExpr()}));
}

Structure FeaturesOf(ir::Graph& graph, const Group& group, const JaggedInputs& inputs) {
  if (!group.source) {
    const Bag& bag = group.bags[0].first;
    Structure bags = KeyedJagged({bag.table_name},
                                 {bag.ids, OrNone(bag.weights), {}, CompleteOffsets(graph, bag)});
    bags.spec.sizes = {kMayHaveSurplus};
    return bags;
  }
  const KeySlicingMatcher::Key& source = *group.source;
  ir::Value* offsets = OffsetsBehind(source.lengths);
  // The keys are only labels here, for messages: columns are tied to them by position.
  const JaggedInputs::Input* input = inputs.WithBounds(offsets ? offsets : source.lengths);
  const bool named =
      input && input->keys.size() == source.key_count && !KeyList(input->keys).has_duplicates();
  return KeyedJagged(named ? input->keys : NumberedKeys(source.key_count),
                     {source.values, OrNone(source.weights),
                      OrNone(offsets ? nullptr : source.lengths), OrNone(offsets)});
}

}  // namespace

absl::StatusOr<bool> RaiseEmbeddingBags(Program& program, const ir::EffectsOracle& oracle,
                                        const LookupOptions& options) {
  const JaggedInputs inputs(program.graph, program.interface);
  KeySlicingMatcher matcher;
  const std::vector<Group> groups =
      FindGroups(program, ir::AliasAnalysis(program.graph, oracle), matcher);
  if (groups.empty()) return false;
  LookupCounts counts;
  // Last first, since a group's operands may be an earlier group's results.
  for (const Group& group : std::views::reverse(groups)) {
    Structure features = FeaturesOf(program.graph, group, inputs);
    RaisedLookup lookup;
    std::vector<ir::Value*> columns;
    for (const auto& [bag, key] : group.bags) {
      lookup.AddColumn(bag.table_name, bag.table, bag.pooling, features.spec.keys[key]);
      columns.push_back(bag.node->output());
    }
    ABSL_RETURN_IF_ERROR(std::move(lookup).Insert(program, group.owner, counts, std::move(features),
                                                  std::move(columns), options));
  }
  const std::vector<const ir::Node*> slicing = matcher.MatchedNodes();
  ir::EliminateDeadCode(program.graph, oracle, {slicing.begin(), slicing.end()});
  return true;
}

}  // namespace regraft::swap
