#include "regraft/swap/batch/bare_bags.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "regraft/graph/ops/bags.h"
#include "regraft/graph/ops/match.h"
#include "regraft/serialization/sparse_specs.h"
#include "regraft/swap/lowering/module_roles.h"

namespace regraft::swap {
namespace {

using batch::Extent;
using batch::Flow;
using batch::FlowState;
using batch::Outcome;
using ops::Made;
using ops::Op;
using Bounds = BareBags::Bounds;

// A call of `embedding_bag`, or the nodes that raising made of one.
struct Pooling {
  ir::Value* bounds = nullptr;
  bool has_last_offset = true;
  std::vector<const ir::Value*> per_id;
  const ir::Value* table = nullptr;    // Null if a module holds it.
  std::vector<const ir::Node*> steps;  // Those before the one that gives the rows.
};

bool IsInput(const ir::Value* value) { return value->producer().kind() == ir::NodeKind::kInput; }

// Raising appends the number of ids to offsets that lack it.
void SeeThroughLastOffset(Pooling& pooling) {
  ir::Value *starts = nullptr, *last = nullptr, *count = nullptr, *ids = nullptr;
  const ops::Pattern filled = Made(Op::kFull, {{"fill_value", ops::Capture(count)}}).As(last);
  const ops::Pattern joined =
      Made(Op::kCat, {{"tensors", ops::List({ops::Capture(starts), filled})}});
  if (!joined.Matches(pooling.bounds) || count->producer().target() != "torch.sym_ite" ||
      !Made(Op::kSize, {{"self", ops::Capture(ids)}}).Matches(count->producer().argument(1)) ||
      ids != pooling.per_id[0]) {
    return;
  }
  pooling.steps.insert(pooling.steps.end(),
                       {&pooling.bounds->producer(), &last->producer(), &count->producer()});
  pooling.bounds = starts;
  pooling.has_last_offset = false;
}

std::optional<Pooling> MatchRaised(const ir::Node& node) {
  const ir::Value* rows =
      node.kind() == ir::NodeKind::kFlatten ? node.argument(0).value() : nullptr;
  if (!rows || RoleOf(rows->producer()) != ModuleRole::kPools) return std::nullopt;
  const ir::Value* bags = rows->producer().argument(0).value();
  if (!bags || bags->producer().kind() != ir::NodeKind::kUnflatten ||
      bags->producer().spec().sizes != std::vector{kMayHaveSurplus}) {
    return std::nullopt;
  }
  const std::vector<ir::Value*> leaves = bags->producer().Operands();
  if (leaves.size() < 2) return std::nullopt;
  Pooling pooling{.bounds = leaves.back(),
                  .per_id = {leaves.begin(), leaves.end() - 1},
                  .steps = {&rows->producer(), &bags->producer()}};
  SeeThroughLastOffset(pooling);
  return pooling;
}

std::optional<Pooling> MatchPooling(const ir::Node& node) {
  const ops::Call call(node);
  if (!call.Is(Op::kEmbeddingBag)) return MatchRaised(node);
  Pooling pooling{call.operand("offsets"),
                  ops::HasLastOffset(call),
                  {call.operand("indices")},
                  call.operand("weight")};
  if (!pooling.bounds || !pooling.per_id[0]) return std::nullopt;
  if (const ir::Value* weights = call.operand("per_sample_weights"))
    pooling.per_id.push_back(weights);
  return pooling;
}

std::optional<BareBags> MatchContainer(const ir::Node& node) {
  if (node.kind() != ir::NodeKind::kUnflatten) return std::nullopt;
  const ir::TreeSpec& spec = node.spec();
  if ((spec.type != kKeyedJaggedTensorSpec && spec.type != kJaggedTensorSpec) ||
      !spec.sizes.empty())
    return std::nullopt;
  const auto operand = [&](JaggedField field) -> const ir::Value* {
    const std::optional<size_t> leaf = LeafOf(spec, field);
    return leaf ? node.argument(*leaf).value() : nullptr;
  };
  BareBags bags{operand(JaggedField::kLengths),
                Bounds::kLengths,
                {operand(JaggedField::kValues), operand(JaggedField::kWeights)},
                spec.keys};
  if (!bags.bounds) {
    bags.bounds = operand(JaggedField::kOffsets);
    bags.form = Bounds::kOffsets;
  }
  std::erase(bags.per_id, nullptr);
  return bags.bounds ? std::optional(bags) : std::nullopt;
}

// The inputs from which `per_id` may have been computed id by id, as by a hash.
std::vector<const ir::Value*> InputsBehind(std::vector<const ir::Value*> per_id) {
  std::vector<const ir::Value*> inputs;
  absl::flat_hash_set<const ir::Value*> seen(per_id.begin(), per_id.end());
  for (size_t next = 0; next < per_id.size(); ++next) {
    const ir::Value& value = *per_id[next];
    if (ops::Rank(value) != 1) continue;
    if (IsInput(&value)) inputs.push_back(&value);
    for (const ir::Value* operand : value.producer().Operands()) {
      if (operand->type().is_tensor() && operand->type().sizes == value.type().sizes &&
          seen.insert(operand).second) {
        per_id.push_back(operand);
      }
    }
  }
  return inputs;
}

// The length of every bag, if `bounds` count up from 0 in equal steps.
Extent EqualLength(const ir::Value& bounds, const FlowState& state) {
  const ops::Call call(bounds.producer());
  if (!call.Is(Op::kArange) || state.written.contains(&bounds) ||
      !(ops::None() | ops::Equal(0)).Matches(call["start"])) {
    return {};
  }
  if (const ir::Value* step = call.operand("step")) return state.Size(*step, 0);
  return call["step"].As<int64_t>() ? *call["step"].As<int64_t>() : 1;
}

Outcome RowsOf(const Pooling& pooling, const FlowState& state) {
  const Flow& ids = state.Of(pooling.per_id[0]);
  const auto lies_as_ids = [&](const ir::Value* other) {
    return state.Of(other).SameLayout(ids) && state.Of(other).bags == ids.bags;
  };
  if (state.Of(pooling.table).kind == Flow::Kind::kFixed &&
      std::ranges::all_of(pooling.per_id, lies_as_ids)) {
    if (ids.SameLayout(Flow::Ids({})) && ids.bags == batch::Bags{pooling.bounds}) {
      return {{Flow::Samples()}};
    }
    const Extent bags = ids.inner / EqualLength(*pooling.bounds, state);  // Of each sample.
    if (ids.kind == Flow::Kind::kSamples &&
        state.Size(*pooling.bounds, 0) ==
            ids.outer * state.batch * bags + (pooling.has_last_offset ? 1 : 0)) {
      return {{{.kind = Flow::Kind::kSamples, .outer = ids.outer, .inner = bags}}};
    }
  }
  return Outcome::Mixes("pools ids that are not known to be one sample's");
}

}  // namespace

std::vector<BareBags> FindBareBags(const ir::Graph& graph) {
  std::vector<BareBags> found;
  for (const ir::Node* node : graph.Nodes()) {
    std::optional<BareBags> bags = MatchContainer(*node);
    if (const std::optional<Pooling> pooling = MatchPooling(*node)) {
      const Bounds form = pooling->has_last_offset ? Bounds::kOffsets : Bounds::kStarts;
      bags = {pooling->bounds, form, pooling->per_id};
    }
    if (!bags || !IsInput(bags->bounds)) continue;
    bags->per_id = InputsBehind(std::move(bags->per_id));
    found.push_back(*std::move(bags));
  }
  return found;
}

batch::MoreRules BareBagRules(const ir::Graph& graph, batch::MoreRules others) {
  absl::flat_hash_map<const ir::Node*, Pooling> poolings;
  absl::flat_hash_set<const ir::Node*> steps;
  for (const ir::Node* node : graph.Nodes()) {
    std::optional<Pooling> pooling = MatchPooling(*node);
    if (!pooling || (pooling->has_last_offset && !Made(Op::kArange).Matches(pooling->bounds)))
      continue;
    steps.insert(pooling->steps.begin(), pooling->steps.end());
    poolings.emplace(node, *std::move(pooling));
  }
  return [=](const ir::Node& node, const FlowState& state) -> std::optional<Outcome> {
    if (const auto found = poolings.find(&node); found != poolings.end()) {
      const auto is_fixed = [&](auto* value) { return state.Of(value).kind == Flow::Kind::kFixed; };
      const Pooling& pooling = found->second;
      if (is_fixed(pooling.bounds) && is_fixed(pooling.table) &&
          std::ranges::all_of(pooling.per_id, is_fixed)) {
        return Outcome{{Flow()}};
      }
      return RowsOf(pooling, state);
    }
    // Any other use of such a value as data is a break.
    if (steps.contains(&node)) return Outcome{{{.kind = Flow::Kind::kSize}}};
    return others(node, state);
  };
}

}  // namespace regraft::swap
