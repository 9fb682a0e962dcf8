#include "regraft/swap/passes/max_norm.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ops/bags.h"
#include "regraft/graph/ops/emit.h"

namespace regraft::swap {
namespace {

using ir::Argument;
using ir::Node;
using ops::Op;

// For each renorm, the lookup of the same ids that follows at once.
using Lookups = absl::flat_hash_map<const Node*, Node*>;

bool IsRenorm(const Node& node) {
  const ops::Call call(node);
  return call.Is(Op::kEmbeddingRenorm) || call.IsInPlace(Op::kEmbeddingRenorm);
}

bool IsAlias(const Node& node) { return ops::Call(node).Is(Op::kAlias); }

bool LooksUpAfter(const ops::Call& lookup, const ops::Call& renorm) {
  const auto* max_norm = renorm["max_norm"].As<double>();
  const auto* power = renorm["norm_type"].As<double>();
  const ir::Value* ids = lookup.operand("indices");
  if (!max_norm || *max_norm < 0 || !power || *power <= 0 || !ids ||
      lookup.node().outputs().empty() || ids != renorm.operand("indices") ||
      renorm.node().outputs().size() != 1) {
    return false;
  }
  const bool sees_it = renorm.writes() || lookup.operand("weight") == renorm.node().output();
  const bool is_plain_bag = lookup.Is(Op::kEmbeddingBag) && ops::Rank(*ids) == 1 &&
                            ops::PaddingOf(lookup) && ops::GivesOnlyRows(lookup) &&
                            !lookup.node().arguments()[0].name.empty();
  return sees_it && (lookup.Is(Op::kEmbedding) || is_plain_bag);
}

// The nodes that use `table` or a later name for it, in order, if they are renorms that all agree,
// with their lookups. Else nothing.
std::vector<Node*> FindUsers(const ir::Value& table, const Lookups& lookups) {
  std::vector<Node*> users;
  for (std::vector<const ir::Value*> names = {&table}; !names.empty();) {
    const ir::Value* name = names.back();
    names.pop_back();
    for (Node* user : name->users()) {
      const std::vector<ir::Value*> operands = user->Operands();
      if (user->argument(0).value() != name || std::ranges::count(operands, name) != 1) return {};
      users.push_back(user);
      const bool renames = IsRenorm(*user) || IsAlias(*user);
      if (renames && user->outputs().size() == 1) names.push_back(user->output());
    }
  }
  std::ranges::sort(users, [](const Node* a, const Node* b) { return a->IsBefore(*b); });

  const Node* first = nullptr;
  for (auto user = users.begin(); user != users.end(); ++user) {
    if (IsAlias(**user)) continue;
    const auto lookup = lookups.find(*user);
    if (lookup == lookups.end() || user + 1 == users.end() || user[1] != lookup->second) return {};
    if (!first) first = *user;
    for (const char* setting : {"max_norm", "norm_type"}) {
      if (ops::Call(**user)[setting] != ops::Call(*first)[setting]) return {};
    }
    ++user;
  }
  return first ? users : std::vector<Node*>();
}

void ScaleRows(ir::Graph& graph, ir::Value& table, const ops::Call& renorm, Node& lookup) {
  const ops::Emitter emit(graph, lookup, "scaled");
  const ops::Call call(lookup);
  ir::Value* ids = call.operand("indices");
  const ir::SizeExpr& dim = table.type().sizes[1];
  const ir::Type matrix = ir::Type::Tensor(table.type().dtype, {ir::SizeExpr(), dim});
  ir::Type by_id = ir::Type::Tensor(table.type().dtype, ids->type().sizes);
  by_id.sizes.push_back(dim);

  ir::Value* found = emit(Op::kEmbedding, {{"weight", &table}, {"indices", ids}}, by_id);
  ir::Value* rows =
      emit(Op::kReshape,
           {{"self", found}, {"shape", Argument::List{-1, dim.constant().value_or(0)}}}, matrix);
  rows = emit(
      Op::kRenorm,
      {{"self", rows}, {"p", renorm["norm_type"]}, {"dim", 0}, {"maxnorm", renorm["max_norm"]}},
      matrix);
  if (call.Is(Op::kEmbedding)) {
    graph.ReplaceUses(*lookup.output(),
                      emit(Op::kReshapeAs, {{"self", rows}, {"other", found}}, by_id));
    graph.Erase(lookup);
    return;
  }

  // The bag reads those rows by number. One more in front of them stands for padding.
  rows = emit(Op::kPad, {{"self", rows}, {"pad", Argument::List{0, 0, 1, 0}}}, matrix);
  const int64_t padding = ops::PaddingOf(call).value_or(ops::kNoPadding);
  const ir::Type numbers = ir::Type::Tensor("int64", ids->type().sizes);
  ir::Value* is_real = emit(Op::kNotEqual, {{"self", ids}, {"other", padding}},
                            ir::Type::Tensor("bool", ids->type().sizes));
  ir::Value* places = emit(Op::kOnesLike, {{"self", ids}, {"dtype", "int64"}}, numbers);
  places = emit(Op::kCumsum, {{"self", places}, {"dim", 0}}, numbers);
  places = emit(Op::kMul, {{"self", places}, {"other", is_real}}, numbers);
  std::vector<ir::NamedArgument> arguments = lookup.arguments();
  for (auto& [name, argument] : arguments) {
    if (name == "weight") argument = rows;
    if (name == "indices") argument = places;
    if (name == "padding_idx" && padding != ops::kNoPadding) argument = 0;
  }
  graph.SetArguments(lookup, std::move(arguments));
}

}  // namespace

bool ScaleLookedUpRows(ir::Graph& graph) {
  const std::vector<Node*> nodes = graph.Nodes();
  Lookups lookups;
  std::vector<ir::Value*> tables;
  for (size_t i = 0; i + 1 < nodes.size(); ++i) {
    if (IsRenorm(*nodes[i]) && LooksUpAfter(ops::Call(*nodes[i + 1]), ops::Call(*nodes[i]))) {
      lookups[nodes[i]] = nodes[i + 1];
    }
    if (nodes[i]->kind() != ir::NodeKind::kAttribute) continue;
    const std::vector<ir::SizeExpr>& sizes = nodes[i]->output()->type().sizes;
    if (sizes.size() == 2 && sizes[1].constant() > 0) tables.push_back(nodes[i]->output());
  }
  if (lookups.empty()) return false;

  bool changed = false;
  for (ir::Value* table : tables) {
    // Last first, so that whatever is erased has no users left.
    for (std::vector<Node*> users = FindUsers(*table, lookups); !users.empty(); users.pop_back()) {
      if (users.size() > 1 && IsRenorm(*users.end()[-2])) {
        ScaleRows(graph, *table, ops::Call(*users.end()[-2]), *users.back());
      } else {
        graph.Erase(*users.back());
      }
      changed = true;
    }
  }
  return changed;
}

}  // namespace regraft::swap
