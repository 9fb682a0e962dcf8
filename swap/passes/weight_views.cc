#include "regraft/swap/passes/weight_views.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/effects.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/swap/tensor_memory.h"

namespace regraft::swap {
namespace {

using Groups = absl::flat_hash_set<ir::AliasAnalysis::Group>;

struct Weight {
  ir::Value* value;
  at::Tensor tensor;
};

// Itself, or in a subgraph.
bool SeesStorage(const ir::Node* node) {
  return ops::SeesStorage(*node) ||
         std::ranges::any_of(node->Subgraphs(), [](const ir::Graph* inner) {
           return std::ranges::any_of(inner->Nodes(), SeesStorage);
         });
}

// The weights that the graph reads, by storage.
std::vector<std::vector<Weight>> FindStorages(Program& program) {
  std::vector<std::vector<Weight>> storages;
  absl::flat_hash_map<const void*, size_t> index_of;
  for (ir::Node* node : program.graph.Nodes()) {
    if (node->kind() != ir::NodeKind::kAttribute) continue;
    const at::Tensor tensor = program.root->FindBuffer(node->target());
    if (!HasHostData(tensor)) continue;
    const auto [entry, is_new] = index_of.try_emplace(tensor.storage().data(), storages.size());
    if (is_new) storages.emplace_back();
    storages[entry->second].push_back({node->output(), tensor});
  }
  return storages;
}

bool NeedsStorage(const std::vector<Weight>& weights, const ir::AliasAnalysis& aliases,
                  const Groups& seen) {
  return std::ranges::any_of(weights, [&](const Weight& weight) {
    const at::Tensor& tensor = weight.tensor;
    const bool is_dense = tensor.is_non_overlapping_and_dense();
    const bool is_whole = is_dense && tensor.nbytes() == tensor.storage().nbytes();
    if (!is_whole && seen.contains(aliases.GroupOf(weight.value))) return true;
    const auto overlaps = [&](const Weight& other) {
      return other.value != weight.value && Overlap(tensor, other.tensor);
    };
    // The elements of an expanded weight overlap one another.
    return aliases.IsWritten(weight.value) && (!is_dense || std::ranges::any_of(weights, overlaps));
  });
}

ir::Argument::List AsList(at::IntArrayRef numbers) {
  return ir::Argument::List(numbers.begin(), numbers.end());
}

void CutFromStorage(Program& program, const std::vector<Weight>& weights, const std::string& name) {
  ir::Graph& graph = program.graph;
  const at::Tensor& first = weights[0].tensor;
  const auto bytes = static_cast<int64_t>(first.storage().nbytes());
  const auto type_of_all = [&](const at::Tensor& like) {
    return ir::Type::Tensor(std::string(DTypeName(like.scalar_type())),
                            {bytes / like.element_size()});
  };
  program.root->SetBuffer(name, first.as_strided({bytes / first.element_size()}, {1}, 0));
  ir::Value* all =
      graph
          .InsertBefore(weights[0].value->producer(), {.kind = ir::NodeKind::kAttribute,
                                                       .target = name,
                                                       .outputs = {{name, type_of_all(first)}}})
          .output();
  for (const auto& [value, tensor] : weights) {
    ir::Node& read = value->producer();
    ir::Value* source = all;
    if (tensor.scalar_type() != first.scalar_type()) {
      const ir::Type type = type_of_all(tensor);
      source = graph
                   .InsertBefore(read, {.target = ops::NameOf(ops::Op::kBitCast),
                                        .arguments = {{"self", all}, {"dtype", type.dtype}},
                                        .outputs = {{name, type}}})
                   .output();
    }
    ir::NodeDef view = read.ToDef();
    view.kind = ir::NodeKind::kCall;
    view.target = ops::NameOf(ops::Op::kAsStrided);
    view.arguments = {{"self", source},
                      {"size", AsList(tensor.sizes())},
                      {"stride", AsList(tensor.strides())},
                      {"storage_offset", tensor.storage_offset()}};
    graph.ReplaceUses(*value, graph.InsertBefore(read, std::move(view)).output());
    graph.Erase(read);
  }
}

}  // namespace

bool ExposeWeightViews(Program& program, const ir::AliasAnalysis& aliases) {
  Groups seen;
  for (const ir::Node* node : program.graph.Nodes()) {
    if (!SeesStorage(node)) continue;
    for (const ir::Value* operand : node->Operands()) seen.insert(aliases.GroupOf(operand));
  }
  std::vector<std::vector<Weight>> storages = FindStorages(program);
  std::erase_if(storages,
                [&](const auto& weights) { return !NeedsStorage(weights, aliases, seen); });
  int number = 0;
  for (const std::vector<Weight>& weights : storages) {
    std::string name;
    do {
      name = absl::StrCat("_storage_", number++);
    } while (program.root->FindBuffer(name).defined());
    CutFromStorage(program, weights, name);
  }
  return !storages.empty();
}

}  // namespace regraft::swap
