#include "regraft/graph/planning/fusions/shared_rows.h"

#include <algorithm>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/partition/outline.h"
#include "regraft/graph/passes/strides.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/fusions/layers.h"
#include "regraft/graph/regions/regions.h"

namespace regraft {
namespace {

using List = ir::Argument::List;

// The tensors of samples that a value follows from.
using Sources = std::set<const ir::Value*>;
// A value with more counts as a source itself, which keeps the pass linear.
constexpr size_t kMaxSources = 16;

bool DoesRealWork(const ir::Node* node) {
  using enum ops::Family;
  const ops::Family family = ops::Call(*node).family();
  return family == kProduct || family == kAttention || family == kRecurrent || family == kLookup ||
         node->Calls(kLayersOperator) || node->target().starts_with("aten.conv");
}

class Outliner {
 public:
  Outliner(ir::Graph& graph, const regions::Batch& batch, const Planning& planning,
           const ir::AliasAnalysis& aliases)
      : graph_(graph), aliases_(aliases), samples_(graph, batch, planning.effects, nullptr) {}

  bool Run() {
    for (ir::Node* node : graph_.Nodes()) Place(*node);
    // Last first, so that a group's operands are still the values that were analysed.
    groups_.sort([](const ir::Region& a, const ir::Region& b) {
      return b.nodes.back()->IsBefore(*a.nodes.back());
    });
    bool changed = false;
    for (ir::Region& group : groups_) {
      CutBeforeAwkwardResults(group);
      if (std::ranges::any_of(group.nodes, DoesRealWork)) changed |= Outline(group);
    }
    return changed;
  }

 private:
  bool HasSamples(const ir::Value& value) const {
    const std::optional<regions::Layout> layout = samples_.LayoutOf(value);
    return value.type().is_tensor() && layout && layout->axis != regions::Layout::kShared;
  }

  bool CanJoin(const ir::Node& node) const {
    const auto is_written = [&](const ir::Value* value) { return aliases_.IsWritten(value); };
    if (node.kind() != ir::NodeKind::kCall || node.outputs().empty() ||
        !HasSamples(*node.output()) || !samples_.KeepsApart(node) ||
        std::ranges::any_of(node.Operands(), is_written) ||
        std::ranges::any_of(node.outputs(), is_written)) {
      return false;
    }
    if (!node.Calls(kLayersOperator)) return ops::Call(node).op() != ops::Op::kUnknown;
    return samples_.LayoutOf(*node.output())->axis + 1 < ops::Rank(*node.output());
  }

  // Adds the node to the open group of its sources. A group closes when another node reads from it,
  // so it can run in the place of its last node.
  void Place(ir::Node& node) {
    Sources sources;
    for (const ir::Value* operand : node.Operands()) {
      if (const auto known = members_.find(&operand->producer()); known != members_.end()) {
        sources.insert(known->second.sources.begin(), known->second.sources.end());
      } else if (HasSamples(*operand)) {
        sources.insert(operand);
      }
    }
    const bool joins = !sources.empty() && sources.size() <= kMaxSources && CanJoin(node);
    for (const ir::Value* operand : node.Operands()) {
      const auto known = members_.find(&operand->producer());
      if (known == members_.end() || (joins && known->second.sources == sources)) continue;
      const auto open = open_.find(known->second.sources);
      if (open != open_.end() && open->second == known->second.group) open_.erase(open);
    }
    if (!joins) return;
    ir::Region*& group = open_[sources];
    if (!group) group = &groups_.emplace_back();
    group->nodes.push_back(&node);
    members_[&node] = {std::move(sources), group};
  }

  // Nothing if a value has its samples in some other way.
  std::optional<List> AxesOf(const std::vector<ir::Value*>& values) const {
    List axes;
    for (const ir::Value* value : values) {
      if (samples_.IsMultipleOfBatch(*value)) {
        axes.emplace_back(kMultipleOfBatch);
      } else if (const std::optional<int64_t> axis = samples_.BatchAxisOf(*value)) {
        axes.emplace_back(*axis == regions::Layout::kShared ? kWithoutBatch : *axis);
      } else {
        return std::nullopt;
      }
    }
    return axes;
  }

  // Attention, for one, may hand on a tensor whose heads and samples share an axis.
  void CutBeforeAwkwardResults(ir::Region& group) const {
    constexpr int kMaxCuts = 16;
    for (int cuts = 0; cuts < kMaxCuts; ++cuts) {
      const std::vector<ir::Value*> results = ir::FindBoundary(group).results;
      const auto awkward = std::ranges::find_if_not(results, [&](const ir::Value* result) {
        return samples_.BatchAxisOf(*result).has_value();
      });
      if (awkward == results.end()) return;
      group.nodes.erase(std::ranges::find(group.nodes, &(*awkward)->producer()), group.nodes.end());
    }
  }

  bool Outline(const ir::Region& group) {
    const auto [operands, results] = ir::FindBoundary(group);
    std::optional<List> operand_axes = AxesOf(operands);
    std::optional<List> result_axes = AxesOf(results);
    if (!operand_axes || !result_axes) return false;
    const auto body = std::make_shared<ir::Graph>(ir::ExtractSubgraph(group));
    for (size_t i = 0; ir::Value* input : body->Inputs()) {
      if (IsConstant(*operands[i++])) input->producer().lowering_info().emplace(kAtLoad, true);
    }
    ir::NodeDef def{.target = std::string(kOnceIfSharedOperator)};
    List may_repeat;
    for (const ir::Value* result : results) {
      def.outputs.push_back({result->name(), result->type()});
      may_repeat.emplace_back(false);
    }
    def.arguments = {{"body", body},
                     {"operand_axes", *std::move(operand_axes)},
                     {"result_axes", *std::move(result_axes)},
                     {"may_repeat", may_repeat}};
    for (ir::Value* operand : operands) def.arguments.push_back({"%" + operand->name(), operand});
    ir::Node& call = graph_.InsertAfter(*group.nodes.back(), def);
    for (ir::Value* output : call.outputs()) graph_.ReplaceUses(*results[output->index()], output);
    for (ir::Node* node : std::views::reverse(group.nodes)) graph_.Erase(*node);

    for (const ir::Value* output : call.outputs())
      may_repeat[output->index()] = TakesRepeatedRows(*output);
    def.arguments[3].argument = std::move(may_repeat);
    graph_.SetArguments(call, std::move(def.arguments));
    return true;
  }

  struct Member {
    Sources sources;
    const ir::Region* group;
  };

  ir::Graph& graph_;
  const ir::AliasAnalysis& aliases_;
  const regions::Samples samples_;
  std::list<ir::Region> groups_;
  std::map<Sources, ir::Region*> open_;
  absl::flat_hash_map<const ir::Node*, Member> members_;
};

}  // namespace

bool OutlineSharedRows(ir::Graph& graph, Planning& planning) {
  if (std::ranges::none_of(graph.Nodes(), DoesRealWork)) return false;
  const ir::AliasAnalysis aliases(graph, planning.effects);
  if (ir::DependsOnStrides(graph, aliases)) return false;
  // With a fixed batch, the nodes' own arguments hold its size.
  const std::optional<regions::Batch> batch = regions::FindLeadingBatch(graph);
  if (!batch || !Outliner(graph, *batch, planning, aliases).Run()) return false;
  ir::AllowAnyStrides(graph);
  return true;
}

bool TakesRepeatedRows(const ir::Value& tensor) {
  return std::ranges::all_of(tensor.users(), [](const ir::Node* user) {
    return user->Calls(regions::kRegionOperator) || user->Calls(kOnceIfSharedOperator) ||
           (ops::IsSizeQuery(*user) && !ops::Call(*user).Is(ops::Op::kStride));
  });
}

}  // namespace regraft
