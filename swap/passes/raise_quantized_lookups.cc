#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/passes/dead_code.h"
#include "regraft/graph/passes/pass.h"
#include "regraft/sparse/embedding/packed_tables.h"
#include "regraft/swap/passes/raise_lookups.h"
#include "regraft/swap/passes/raised_lookup.h"

namespace regraft::swap {
namespace {

using ir::Argument;

bool IsLookup(const ir::Node* node) {
  return node->Calls("fbgemm.int_nbit_split_embedding_codegen_lookup_function.default");
}

// The bounds check of exactly the lookup's ids, which knows how many rows the tables have.
ir::Node* BoundsCheckOf(const ir::Node& lookup) {
  const ir::Value* ids = lookup.argument("indices").value();
  for (ir::Node* user : ids ? ids->users() : absl::Span<ir::Node* const>()) {
    if (user->Calls("fbgemm.bounds_check_indices.default") && user->IsBefore(lookup) &&
        user->argument("offsets") == lookup.argument("offsets")) {
      return user;
    }
  }
  return nullptr;
}

// Undefined unless the argument is a weight with data.
at::Tensor WeightAt(const Module& root, const Argument& argument) {
  const ir::Value* value = argument.value();
  if (!value || value->producer().kind() != ir::NodeKind::kAttribute) return {};
  const at::Tensor weight = root.FindBuffer(value->producer().target());
  return weight.defined() && weight.is_cpu() ? weight : at::Tensor();
}

absl::StatusOr<bool> Raise(Program& program, ir::Node& node, LookupCounts& counts,
                           const LookupOptions& options) {
  ir::Node* check = BoundsCheckOf(node);
  const Argument& mode = node.argument("pooling_mode");
  const auto is_used = [](const ir::Value* output) { return !output->users().empty(); };
  if (!check || std::ranges::any_of(check->outputs(), is_used) ||
      (mode != Argument(0) && mode != Argument(1)) || node.outputs().size() != 1 ||
      node.output()->type().dtype.find("float") == std::string::npos) {
    return false;
  }
  std::vector<at::Tensor> packed;
  for (const char* name : {"dev_weights", "weights_offsets", "weights_tys", "D_offsets"}) {
    packed.push_back(WeightAt(*program.root, node.argument(name)));
  }
  packed.push_back(WeightAt(*program.root, check->argument("rows_per_table")));
  const auto* alignment = node.argument("row_alignment").As<int64_t>();
  if (!alignment || !std::ranges::all_of(packed, &at::Tensor::defined)) return false;

  const std::string owner = node.module_stack().empty() ? "" : node.module_stack().back().path;
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<EmbeddingTable> tables,
      UnpackTables(packed[0], packed[1], packed[2], packed[3], packed[4], *alignment),
      _.SetPrepend() << "the tables of module '" << owner << "': ");
  const std::vector<std::string> keys = NumberedKeys(tables.size());
  RaisedLookup lookup;
  for (size_t i = 0; i < tables.size(); ++i) {
    lookup.AddColumn(absl::StrCat("table_", i), tables[i],
                     mode == Argument(0) ? Pooling::kSum : Pooling::kMean, keys[i]);
  }
  Structure features = KeyedJagged(
      keys,
      {node.argument("indices"), node.argument("indice_weights"), {}, node.argument("offsets")});
  ABSL_RETURN_IF_ERROR(std::move(lookup).Insert(program, owner, counts, std::move(features),
                                                {node.output()}, options));
  program.graph.Erase(*check);
  return true;
}

}  // namespace

absl::StatusOr<bool> RaiseQuantizedLookups(Program& program, const ir::EffectsOracle& oracle,
                                           const LookupOptions& options) {
  std::vector<ir::Node*> lookups = program.graph.Nodes();
  std::erase_if(lookups, std::not_fn(IsLookup));
  LookupCounts counts;
  bool changed = false;
  for (ir::Node* node : lookups) {
    ABSL_ASSIGN_OR_RETURN(const bool raised, Raise(program, *node, counts, options));
    changed |= raised;
  }
  if (changed) ir::EliminateDeadCode(program.graph, oracle);
  return changed;
}

bool DropCacheHints(ir::Graph& graph) {
  return ir::RewriteEachNode(graph, [](ir::Graph& owner, ir::Node& node) {
    if (!node.Calls("higher_order.call_torchbind") || node.argument(1) != Argument("pop") ||
        node.outputs().size() != 1 || !std::ranges::all_of(node.output()->users(), IsLookup)) {
      return false;
    }
    owner.ReplaceUses(*node.output(), Argument());
    owner.Erase(node);
    return true;
  });
}

}  // namespace regraft::swap
