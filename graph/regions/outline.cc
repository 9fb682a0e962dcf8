#include <algorithm>
#include <memory>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/partition/region.h"
#include "regraft/graph/passes/strides.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/regions/partition.h"
#include "regraft/graph/regions/regions.h"
#include "regraft/graph/regions/site.h"
#include "regraft/graph/tiles/executable.h"
#include "regraft/graph/tiles/optimize.h"

namespace regraft::regions {
namespace {

// Planning has no weights, so its trials take constants without data.
View Placeholder(Dims sizes, tiles::Builder& builder) {
  const Dims strides = View::Contiguous(0, sizes).strides;
  return builder.Constant(nullptr, std::move(sizes), strides);
}

// Makes the regions of one batch size.
class Outliner {
 public:
  Outliner(ir::Graph& graph, const Batch& batch, const Options& options)
      : graph_(graph),
        options_(options),
        aliases_(graph, options.effects),
        samples_(graph, batch, options.effects, options.row_sources) {}

  bool Run(Budget& packed_floats) {
    bool changed = false;
    // Last first, so that a group's operands are still the values that were analysed.
    for (const Group& group :
         Partition(graph_, [&](const ir::Node& node) { return RoleOf(node); })) {
      const ir::Boundary boundary = ir::FindBoundary({.nodes = group.nodes});
      ir::Node& call = graph_.InsertBefore(*group.position, MakeCall(group, boundary));
      if (!CanRun(call, packed_floats)) {
        Gather(group, call);
        graph_.Erase(call);
        continue;
      }
      for (ir::Value* output : call.outputs())
        graph_.ReplaceUses(*boundary.results[output->index()], output);
      for (ir::Node* node : std::views::reverse(group.nodes)) graph_.Erase(*node);
      changed = true;
    }
    return changed;
  }

 private:
  // Puts the group's nodes where its region would have been, which earlier groups count on.
  void Gather(const Group& group, ir::Node& call) {
    for (ir::Node* node : std::views::reverse(group.nodes)) graph_.MoveAfter(*node, call);
  }

  Role RoleOf(const ir::Node& node) const {
    const auto is_written = [&](const ir::Value* value) { return aliases_.IsWritten(value); };
    if (IsConstant(*node.output()) || !node.Subgraphs().empty() ||
        std::ranges::any_of(node.Operands(), is_written) ||
        std::ranges::any_of(node.outputs(), is_written)) {
      return Role::kOutside;
    }
    if (node.kind() == ir::NodeKind::kCallModule) {
      return RowSourceOf(*node.output()->users()[0], options_.row_sources) ? Role::kFollower
                                                                           : Role::kOutside;
    }
    if (ops::IsSizeQuery(node) || ops::IsSizeArithmetic(node)) {
      return node.output()->type().is_scalar() ? Role::kFollower : Role::kOutside;
    }
    return samples_.KeepsApart(node) ? TryLowering(node) : Role::kOutside;
  }

  Role TryLowering(const ir::Node& node) const {
    const Lowering::Surroundings surroundings{
        [&](const ir::Value& value) { return samples_.SizesOf(value); },
        [&](const ir::Value& value, Dims sizes, tiles::Builder& builder) {
          if (IsConstant(value)) return Placeholder(std::move(sizes), builder);
          return builder.Input(
              std::move(sizes), *ElementOf(value.type()),
              samples_.is_batched() && samples_.LayoutOf(value)->axis == Layout::kShared);
        },
        options_.row_sources};
    Lowering lowering(surroundings);
    if (!lowering.Lower(node)) return Role::kOutside;
    const tiles::Program& program = lowering.builder().program();
    if (!options_.packs_weights && tiles::PackedSize(program) > 0) return Role::kOutside;
    return program.steps.empty() || node.output()->type().dtype != "float32" ? Role::kFollower
                                                                             : Role::kMember;
  }

  ir::ValueDef ForOneSample(const ir::Value& value) const {
    const std::optional<Dims> sizes =
        value.type().is_tensor() ? samples_.SizesOf(value) : std::nullopt;
    if (!sizes) return {value.name(), value.type()};
    return {value.name(), ir::Type::Tensor(value.type().dtype, {sizes->begin(), sizes->end()})};
  }

  ir::Argument::Subgraph MakeBody(const Group& group, const ir::Boundary& boundary) const {
    const auto body = std::make_shared<ir::Graph>();
    absl::flat_hash_map<const ir::Value*, ir::Value*> inner;
    for (const ir::Value* operand : boundary.operands) {
      ir::NodeDef input{.kind = ir::NodeKind::kInput, .outputs = {ForOneSample(*operand)}};
      if (IsConstant(*operand)) input.lowering_info.emplace(kAtLoad, true);
      inner[operand] = body->Append(std::move(input)).output();
    }
    for (const ir::Node* node : group.nodes) {
      ir::NodeDef def = node->ToDef();
      for (auto& [name, argument] : def.arguments)
        argument = argument.MapValues([&](ir::Value* outer) { return inner[outer]; });
      for (const ir::Value* output : node->outputs())
        def.outputs[output->index()] = ForOneSample(*output);
      for (ir::Value* copy : body->Append(std::move(def)).outputs())
        inner[node->output(copy->index())] = copy;
    }
    ir::NodeDef output{.kind = ir::NodeKind::kOutput};
    for (const ir::Value* result : boundary.results)
      output.arguments.push_back({"", inner[result]});
    body->Append(std::move(output));
    return body;
  }

  ir::Argument::List Layouts(const std::vector<ir::Value*>& values) const {
    ir::Argument::List numbers;
    for (const ir::Value* value : values) {
      const auto [axis, outer] = samples_.LayoutOf(*value).value_or(Layout());
      numbers.insert(numbers.end(), {axis, outer});
    }
    return numbers;
  }

  ir::NodeDef MakeCall(const Group& group, const ir::Boundary& boundary) const {
    using List = ir::Argument::List;
    const DenseOptions& dense = options_.dense;
    ir::NodeDef call{
        .target = std::string(kRegionOperator),
        .arguments = {
            {"body", MakeBody(group, boundary)},
            {"is_batched", samples_.is_batched()},
            {"operand_layouts", Layouts(boundary.operands)},
            {"result_layouts", Layouts(boundary.results)},
            {"disabled", List(options_.disabled_passes.begin(), options_.disabled_passes.end())},
            {"precision", static_cast<int64_t>(dense.precision)},
            {"fp32_modules", List(dense.fp32_modules.begin(), dense.fp32_modules.end())},
            {"operands", List(boundary.operands.begin(), boundary.operands.end())}}};
    for (const ir::Value* result : boundary.results)
      call.outputs.push_back({result->name(), result->type()});
    return call;
  }

  bool CanRun(const ir::Node& call, Budget& packed_floats) const {
    const auto placeholders = [](size_t, Dims sizes, tiles::Builder& builder) {
      return Placeholder(std::move(sizes), builder);
    };
    std::optional<RegionCall::Lowered> lowered =
        RegionCall(call).Lower(placeholders, options_.row_sources);
    if (!lowered) return false;
    tiles::OptimizeSteps(lowered->program, options_.disabled_passes);
    return tiles::MakeSchedule(lowered->program).ScratchFloats(1) <= tiles::kMaxScratchFloats &&
           packed_floats.Spend(static_cast<double>(tiles::PackedSize(lowered->program) +
                                                   lowered->program.own_floats));
  }

  ir::Graph& graph_;
  const Options& options_;
  const ir::AliasAnalysis aliases_;
  const Samples samples_;
};

}  // namespace

bool OutlineRegions(ir::Graph& graph, const Options& options, Budget& packed_floats) {
  // A region's results are contiguous, where libtorch's follow the strides of its operands.
  if (ir::DependsOnStrides(graph, ir::AliasAnalysis(graph, options.effects))) return false;
  bool changed = false;
  for (const Batch& batch : FindBatches(graph))
    changed |= Outliner(graph, batch, options).Run(packed_floats);
  if (changed) ir::AllowAnyStrides(graph);
  return changed;
}

}  // namespace regraft::regions
