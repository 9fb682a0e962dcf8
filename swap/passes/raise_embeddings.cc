#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/emit.h"
#include "regraft/swap/modules/sparse_modules.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/passes/raised_lookup.h"

namespace regraft::swap {
namespace {

using ops::Op;

// An `embedding` call that a native lookup can do.
struct Lookup {
  ir::Node* node;
  std::string weight;
  EmbeddingTable table;
  bool ids_are_written;
  bool rows_are_written;
};

// Lookups whose ids are all there before the first of them.
using Group = std::vector<Lookup>;

ir::Value* IdsOf(const ir::Node& lookup) { return ops::Call(lookup).operand("indices"); }

std::optional<Lookup> Match(ir::Node& node, const Module& root, const ir::AliasAnalysis& aliases) {
  const ops::Call call(node);
  if (!call.Is(Op::kEmbedding) || node.outputs().size() != 1) return std::nullopt;
  const ir::Value* weight = call.operand("weight");
  const ir::Value* ids = IdsOf(node);
  if (!weight || weight->producer().kind() != ir::NodeKind::kAttribute ||
      aliases.IsWritten(weight) || !ids || !ids->type().is_tensor() ||
      !node.output()->type().is_tensor()) {
    return std::nullopt;
  }
  const at::Tensor rows = root.FindBuffer(weight->producer().target());
  if (!rows.defined() || rows.is_meta()) return std::nullopt;
  absl::StatusOr<EmbeddingTable> table = EmbeddingTable::FromWeights(rows);
  if (!table.ok()) return std::nullopt;
  return Lookup{&node, weight->producer().target(), *std::move(table), aliases.IsWritten(ids),
                aliases.IsWritten(node.output())};
}

// Whether the node may run earlier than it was traced, and is cheap enough to prepare ids.
bool CanHoist(const ir::Node& node, const ir::AliasAnalysis& aliases) {
  using enum ops::Family;
  const auto is_written = [&](const ir::Value* value) { return aliases.IsWritten(value); };
  if (std::ranges::any_of(node.Operands(), is_written) ||
      std::ranges::any_of(node.outputs(), is_written))
    return false;
  const ops::Call call(node);
  return node.kind() == ir::NodeKind::kAttribute || ops::IsSizeArithmetic(node) ||
         call.Is(Op::kArange, Op::kBucketize) ||
         (!call.Is(Op::kDropout) &&
          std::set{kView, kCopy, kJoin, kFill, kPointwise, kReduction, kSizeQuery}.contains(
              call.family()));
}

// Moves what `ids` are made from in front of `first`, or else changes nothing and gives false.
bool Hoist(ir::Graph& graph, const ir::Value& ids, ir::Node& first,
           const ir::AliasAnalysis& aliases) {
  constexpr size_t kMaxNodes = 64;
  std::vector<ir::Node*> moved;
  std::vector<ir::Node*> pending = {&ids.producer()};
  while (!pending.empty()) {
    ir::Node* node = pending.back();
    pending.pop_back();
    if (node->IsBefore(first) || absl::c_contains(moved, node)) continue;
    if (moved.size() == kMaxNodes || !CanHoist(*node, aliases)) return false;
    moved.push_back(node);
    for (const ir::Value* operand : node->Operands()) pending.push_back(&operand->producer());
  }
  if (moved.empty()) return true;
  std::ranges::sort(moved, [](const ir::Node* a, const ir::Node* b) { return a->IsBefore(*b); });
  for (ir::Node* node : std::views::reverse(moved)) graph.MoveAfter(*node, first);
  graph.MoveAfter(first, *moved.back());
  return true;
}

// The symbols in the shape of some ids. A region takes a group's lookups all or none, so those of a
// history of any length, or of a batch of one, stay apart from the others.
std::set<std::string> SymbolsOf(const ir::Value& ids) {
  std::set<std::string> symbols;
  for (const ir::SizeExpr& size : ids.type().sizes) {
    size.ForEachSymbol([&](const std::string& symbol) { symbols.insert(symbol); });
  }
  return symbols;
}

std::vector<Group> FindGroups(Program& program, const ir::AliasAnalysis& aliases) {
  constexpr size_t kMaxOpenGroups = 4;  // Each lookup tries them all.
  std::vector<Group> groups;
  std::map<std::set<std::string>, std::vector<size_t>> open;
  absl::flat_hash_set<const ir::Node*> varying;
  for (ir::Node* node : program.graph.Nodes()) {
    const auto varies = [&](const ir::Value* operand) {
      return varying.contains(&operand->producer()) || aliases.IsWritten(operand);
    };
    // A lookup of constant ids is folded at load.
    if (node->kind() != ir::NodeKind::kInput && std::ranges::none_of(node->Operands(), varies))
      continue;
    varying.insert(node);
    std::optional<Lookup> lookup = Match(*node, *program.root, aliases);
    if (!lookup) continue;
    std::vector<size_t>& candidates = open[SymbolsOf(*IdsOf(*node))];
    auto chosen = std::ranges::find_if(candidates, [&](size_t group) {
      return !lookup->ids_are_written &&
             Hoist(program.graph, *IdsOf(*node), *groups[group][0].node, aliases);
    });
    if (chosen == candidates.end()) {
      if (candidates.size() == kMaxOpenGroups) candidates.pop_back();
      chosen = candidates.insert(candidates.end(), groups.size());
      groups.emplace_back();
    }
    groups[*chosen].push_back(*std::move(lookup));
  }
  return groups;
}

// A table has its module's path for a name. It also names its features, of which it has one for
// each of its lookups. Sorts those as the collection's outputs are.
std::vector<TableConfig> TablesOf(Group& group) {
  absl::flat_hash_map<std::string, size_t> places;
  for (const Lookup& lookup : group) places.try_emplace(lookup.weight, places.size());
  std::ranges::sort(group, [&](const Lookup& a, const Lookup& b) {
    return a.weight == b.weight ? a.node->IsBefore(*b.node) : places[a.weight] < places[b.weight];
  });
  std::vector<TableConfig> tables;
  for (const Lookup& lookup : group) {
    const std::string name(absl::StripSuffix(lookup.weight, ".weight"));
    if (places[lookup.weight] == tables.size())
      tables.push_back({name, {}, Pooling::kSum, lookup.table});
    std::vector<std::string>& features = tables.back().features;
    features.push_back(features.empty() ? name : absl::StrCat(name, "#", features.size() + 1));
  }
  return tables;
}

absl::Status Raise(Group group, Program& program, LookupCounts& counts,
                   const LookupOptions& options) {
  ir::Graph& graph = program.graph;
  ir::Node& first = *group[0].node;
  ABSL_ASSIGN_OR_RETURN(EmbeddingCollection collection,
                        EmbeddingCollection::Create(TablesOf(group), options));
  const ModulePtr module = AsModule(std::move(collection));
  const std::string path = AddLookup(*program.root, "", counts, module);

  // A module's results count as views of its operands, so none of them may be written to.
  const ops::Emitter emit(graph, first, "copy");
  ir::NodeDef call{.kind = ir::NodeKind::kCallModule,
                   .target = path,
                   .outputs = {{"result"}},
                   .module_stack = {{path, module->type_name()}}};
  ir::NodeDef flatten{.kind = ir::NodeKind::kFlatten,
                      .spec = {.type = std::string(ir::TreeSpec::kList),
                               .children = std::vector<ir::TreeSpec>(group.size())},
                      .module_stack = call.module_stack};
  for (const Lookup& lookup : group) {
    ir::Value* ids = IdsOf(*lookup.node);
    if (lookup.ids_are_written) ids = emit(Op::kClone, {{"self", ids}}, ids->type());
    call.arguments.emplace_back("", ids);
    const ir::Value& traced = *lookup.node->output();
    flatten.outputs.push_back({traced.name(), ir::Type::Tensor("float32", traced.type().sizes)});
    call.lowering_info.insert(lookup.node->lowering_info().begin(),
                              lookup.node->lowering_info().end());
  }
  flatten.arguments = {{"", graph.InsertBefore(first, std::move(call)).output()}};
  for (ir::Value* rows : graph.InsertBefore(first, std::move(flatten)).outputs()) {
    const Lookup& lookup = group[rows->index()];
    ir::Value& traced = *lookup.node->output();
    if (rows->type() != traced.type() || lookup.rows_are_written) {
      rows = emit(Op::kCastCopy, {{"self", rows}, {"dtype", traced.type().dtype}}, traced.type());
    }
    graph.ReplaceUses(traced, rows);
  }
  for (const Lookup& lookup : group) {
    ir::Value& weight = *ops::Call(*lookup.node).operand("weight");
    graph.Erase(*lookup.node);
    if (weight.users().empty()) graph.Erase(weight.producer());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> RaiseEmbeddings(Program& program, const ir::EffectsOracle& oracle,
                                     const LookupOptions& options) {
  const auto is_lookup = [](const ir::Node* node) { return ops::Call(*node).Is(Op::kEmbedding); };
  if (std::ranges::none_of(program.graph.Nodes(), is_lookup)) return false;
  std::vector<Group> groups = FindGroups(program, ir::AliasAnalysis(program.graph, oracle));
  LookupCounts counts;
  for (Group& group : groups)
    ABSL_RETURN_IF_ERROR(Raise(std::move(group), program, counts, options));
  return !groups.empty();
}

}  // namespace regraft::swap
