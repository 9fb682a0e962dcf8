#include "regraft/graph/ops/axis_maps.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/einsum.h"

namespace regraft::ops {
namespace {

using Axes = std::vector<int64_t>;
using Maps = std::optional<AxisMaps>;
using Names = std::initializer_list<std::string_view>;

// A call whose first operand is the tensor `self`, and one of its results.
struct Site {
  const Call& call;
  const ir::Value& self;
  int64_t rank;
  size_t result;
  int64_t result_rank;
};

Axes Range(int64_t count, int64_t first = 0) {
  Axes axes(std::max<int64_t>(count, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes Without(Axes axes, int64_t place) {
  axes.erase(axes.begin() + place);
  return axes;
}

// One axis or a list of them. None at all stands for every axis.
std::optional<Axes> ReadAxes(const ir::Argument& argument, int64_t rank) {
  Axes axes;
  argument.ForEachItem([&](const ir::Argument& item) {
    if (!item.is_none()) axes.push_back(ReadAxis(item, rank).value_or(kMixed));
  });
  if (absl::c_contains(axes, kMixed)) return std::nullopt;
  return axes.empty() ? Range(rank) : axes;
}

// Lines the operand up with the result's last axes, and mixes its own last `mixed`.
AxisMap Aligned(const ir::Value& operand, int64_t result_rank, int64_t mixed = 0) {
  Axes axes = Range(Rank(operand), result_rank - Rank(operand));
  std::fill(axes.end() - std::clamp<int64_t>(mixed, 0, Rank(operand)), axes.end(), kMixed);
  return {&operand, std::move(axes)};
}

// The same for each of those arguments that is given.
AxisMaps AllAligned(const Call& call, Names names, int64_t result_rank, int64_t mixed = 0) {
  AxisMaps maps;
  for (const std::string_view name : names) {
    call[name].ForEachItem([&](const ir::Argument& item) {
      if (item.value()) maps.push_back(Aligned(*item.value(), result_rank, mixed));
    });
  }
  return maps;
}

// `rank` axes, of which `mixed` are mixed. If the result lacks those, the later ones move up.
Axes Mixing(int64_t rank, const Axes& mixed, int64_t result_rank) {
  Axes axes;
  int64_t next = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool mixes = absl::c_contains(mixed, axis);
    axes.push_back(mixes ? kMixed : next);
    if (!mixes || result_rank == rank) ++next;
  }
  return axes;
}

Maps OfSelf(const Site& site, Axes axes) { return AxisMaps{{&site.self, std::move(axes)}}; }

Maps Mixing(const Site& site, const std::optional<Axes>& mixed) {
  return mixed ? OfSelf(site, Mixing(site.rank, *mixed, site.result_rank)) : std::nullopt;
}

Maps AlongLast(const Site& site, int64_t count) {
  return AxisMaps{Aligned(site.self, site.result_rank, count)};
}

// Every tensor operand broadcasts to the last of `axes`.
Maps Broadcasting(const Site& site, const Axes& axes) {
  AxisMaps maps;
  for (const ir::Value* operand : site.call.node().Operands()) {
    if (!operand->type().is_tensor()) continue;
    if (Rank(*operand) > std::ssize(axes)) return std::nullopt;
    maps.push_back({operand, Axes(axes.end() - Rank(*operand), axes.end())});
  }
  return maps;
}

// For operators that do the same to every tensor operand along the one axis `dim`.
Maps AlongAxis(const Site& site, const ir::Argument& dim) {
  const std::optional<int64_t> axis = ReadAxis(dim, site.rank);
  if (!axis) return std::nullopt;
  const Maps maps = Broadcasting(site, Mixing(site.rank, {*axis}, site.result_rank));
  const auto is_whole = [&](const AxisMap& map) { return Rank(*map.operand) == site.rank; };
  return maps && std::ranges::all_of(*maps, is_whole) ? maps : std::nullopt;
}

// Two operands are broadcast together, and then one axis is reduced.
Maps ReducingPair(const Site& site, const ir::Argument& dim) {
  const ir::Value* other = site.call.operand("x2");
  const int64_t rank = std::max(site.rank, other ? Rank(*other) : 0);
  const std::optional<int64_t> axis = ReadAxis(dim, rank);
  return axis ? Broadcasting(site, Mixing(rank, {*axis}, site.result_rank)) : std::nullopt;
}

// Covers one that drops every axis that it names.
Maps Squeeze(const Site& site) {
  const std::optional<Axes> dropped = ReadAxes(site.call["dim"], site.rank);
  return dropped && std::ssize(*dropped) == site.rank - site.result_rank ? Mixing(site, dropped)
                                                                         : std::nullopt;
}

Maps NewAxis(const Site& site) {
  const std::optional<int64_t> axis = site.call.Axis("dim", site.rank + 1);
  return axis ? Broadcasting(site, Without(Range(site.rank + 1), *axis)) : std::nullopt;
}

// `order` has, for each axis of the result, the operand's.
Maps Permuted(const Site& site, const std::optional<Axes>& order) {
  if (!order || std::ssize(*order) != site.rank) return std::nullopt;
  Axes axes(site.rank, kMixed);
  for (int64_t axis = 0; axis < site.rank; ++axis) axes[(*order)[axis]] = axis;
  return OfSelf(site, std::move(axes));
}

Maps Swapped(const Site& site, const ir::Argument& a, const ir::Argument& b) {
  const std::optional<int64_t> first = ReadAxis(a, site.rank);
  const std::optional<int64_t> second = ReadAxis(b, site.rank);
  if (!first || !second) return std::nullopt;
  Axes axes = Range(site.rank);
  std::swap(axes[*first], axes[*second]);
  return OfSelf(site, std::move(axes));
}

Maps MoveAxis(const Site& site) {
  const std::optional<int64_t> from = site.call.Axis("source", site.rank);
  const std::optional<int64_t> to = site.call.Axis("destination", site.rank);
  if (!from || !to) return std::nullopt;
  Axes order = Without(Range(site.rank), *from);
  order.insert(order.begin() + *to, *from);
  return Permuted(site, order);
}

// An axis of one slice may be repeated, as it may be expanded.
Maps Repeat(const Site& site) {
  const auto* repeats = site.call["repeats"].As<ir::Argument::List>();
  if (!repeats) return std::nullopt;
  AxisMap map = Aligned(site.self, site.result_rank);
  for (int64_t back = 1; back <= std::min(site.rank, std::ssize(*repeats)); ++back) {
    if (repeats->end()[-back] != ir::Argument(1) && site.self.type().sizes.end()[-back] != 1) {
      map.axes.end()[-back] = kMixed;
    }
  }
  return AxisMaps{std::move(map)};
}

Maps Pad(const Site& site) {
  const auto* widths = site.call["pad"].As<ir::Argument::List>();
  if (!widths || std::ssize(*widths) > 2 * site.rank) return std::nullopt;
  Axes axes = Range(site.rank);
  for (size_t i = 0; i < widths->size(); ++i) {
    if ((*widths)[i] != ir::Argument(0)) axes[site.rank - 1 - i / 2] = kMixed;
  }
  return OfSelf(site, std::move(axes));
}

// A slice that is the whole axis, as `x[:, 0] = y` has one, leaves each entry in its place.
Maps SliceScatter(const Site& site) {
  const bool is_whole = (site.call["start"].is_none() || site.call["start"] == ir::Argument(0)) &&
                        site.call["end"] == ir::Argument(INT64_MAX) &&
                        site.call["step"] == ir::Argument(1);
  return is_whole ? Broadcasting(site, Range(site.rank)) : AlongAxis(site, site.call["dim"]);
}

Maps SelectScatter(const Site& site) {
  const std::optional<int64_t> axis = site.call.Axis("dim", site.rank);
  const ir::Value* source = site.call.operand("src");
  if (!axis || !source) return std::nullopt;
  return AxisMaps{{&site.self, Mixing(site.rank, {*axis}, site.rank)},
                  {source, Without(Range(site.rank), *axis)}};
}

Maps Linear(const Site& site, Names inputs) {
  AxisMaps maps = AllAligned(site.call, inputs, site.result_rank, 1);
  absl::c_move(AllAligned(site.call, {"bias"}, site.result_rank, 1), std::back_inserter(maps));
  return maps;
}

Maps MatrixProduct(const Site& site, std::string_view left_name, std::string_view right_name) {
  const ir::Value* left = site.call.operand(left_name);
  const ir::Value* right = site.call.operand(right_name);
  if (!left || !right) return std::nullopt;
  // A vector takes no part in the result's shape.
  AxisMap rows = Aligned(*left, site.result_rank + (Rank(*right) == 1 ? 1 : 0), 1);
  AxisMap columns = Aligned(*right, site.result_rank + (Rank(*left) == 1 ? 1 : 0), 2);
  if (Rank(*right) > 1) columns.axes.back() = site.result_rank - 1;
  AxisMaps maps{std::move(rows), std::move(columns)};
  if (site.call.op() == Op::kAddMatmul) maps.push_back(Aligned(site.self, site.result_rank));
  return maps;
}

// The result has the axes that are not summed over, first of one operand and then of the other.
Maps TensorDot(const Site& site) {
  AxisMaps maps;
  int64_t next = 0;
  for (const auto& [name, dims] : {std::pair("self", "dims_self"), {"other", "dims_other"}}) {
    const ir::Value* operand = site.call.operand(name);
    const std::optional<Axes> summed =
        operand ? ReadAxes(site.call[dims], Rank(*operand)) : std::nullopt;
    if (!summed) return std::nullopt;
    Axes& axes = maps.emplace_back(operand, Range(Rank(*operand))).axes;
    for (int64_t& axis : axes) axis = absl::c_contains(*summed, axis) ? kMixed : next++;
  }
  return next == site.result_rank ? Maps(maps) : std::nullopt;
}

Maps Einsum(const Site& site) {
  const std::optional<EinsumLabels> all = ReadEinsum(site.call);
  if (!all) return std::nullopt;
  AxisMaps maps;
  for (const ir::Value* operand : site.call.node().Operands()) {
    const Axes& labels = all->operands[maps.size()];
    Axes axes;
    for (const int64_t label : labels) {
      const auto place = absl::c_find(all->result, label);
      if (place != all->result.end() && absl::c_count(labels, label) > 1) return {};  // A diagonal.
      axes.push_back(place == all->result.end() ? kMixed : place - all->result.begin());
    }
    maps.push_back({operand, std::move(axes)});
  }
  return maps;
}

// The first result has the input's layout, and the others the state's: [layers, batch, width].
Maps RecurrentLayers(const Site& site) {
  if (site.call["train"] != ir::Argument(false) && !IsNumber(site.call["dropout"], 0)) {
    return std::nullopt;
  }
  const int64_t batch = site.call["batch_first"] == ir::Argument(true) ? 0 : 1;
  const int64_t to = site.result == 0 ? batch : 1;
  AxisMaps maps{{&site.self, Axes(3, kMixed)}};
  maps[0].axes[batch] = to;
  site.call["hx"].ForEachItem([&](const ir::Argument& state) {
    if (state.value()) maps.push_back({state.value(), {kMixed, to, kMixed}});
  });
  return maps;
}

// Its later result has no axis for the features.
Maps Attention(const Site& site) {
  if (!IsNumber(site.call["dropout_p"], 0)) return std::nullopt;
  return AllAligned(site.call, {"query", "key", "value", "attn_mask"},
                    site.result_rank + (site.result > 0 ? 1 : 0), 2);
}

Maps Distances(const Site& site) {
  const ir::Value* other = site.call.operand("x2");
  if (!other || Rank(*other) < 2) return std::nullopt;
  AxisMaps maps = AllAligned(site.call, {"x1", "x2"}, site.result_rank, 1);
  maps.back().axes.end()[-2] = site.result_rank - 1;
  return maps;
}

// For the gathers, whose results have the index's entries along `dim`.
Maps Gather(const Site& site) {
  const std::optional<int64_t> axis = site.call.Axis("dim", site.rank);
  const ir::Value* index = site.call.operand("index");
  if (!axis || !index || site.result_rank != site.rank) return std::nullopt;
  const int64_t first = site.call.op() == Op::kIndexSelect ? *axis : 0;
  return AxisMaps{{&site.self, Mixing(site.rank, {*axis}, site.rank)},
                  {index, Range(Rank(*index), first)}};
}

// An index that is shorter than the tensor reaches only its first slices.
Maps Scatter(const Site& site) {
  const ir::Value* index = site.call.operand("index");
  Maps maps = AlongAxis(site, site.call["dim"]);
  if (!maps || !index || Rank(*index) != site.rank) return std::nullopt;
  for (int64_t axis = 0; axis < site.rank; ++axis) {
    const bool is_as_long = index->type().sizes[axis] == site.self.type().sizes[axis];
    if (!is_as_long && axis != site.call.Axis("dim", site.rank)) return std::nullopt;
  }
  return maps;
}

// Covers integer indices on neighbouring axes, whose common shape takes those axes' place.
Maps Index(const Site& site) {
  const auto* indices = site.call["indices"].As<ir::Argument::List>();
  if (!indices) return std::nullopt;
  const auto first = std::ranges::find_if(*indices, &ir::Argument::value);
  const auto last = std::find_if_not(first, indices->end(), std::mem_fn(&ir::Argument::value));
  if (std::any_of(last, indices->end(), std::mem_fn(&ir::Argument::value))) return std::nullopt;
  const int64_t end = last - indices->begin();
  const int64_t growth = site.result_rank - site.rank;
  AxisMaps maps{{&site.self, Range(site.rank)}};
  for (int64_t axis = first - indices->begin(); axis < site.rank; ++axis) {
    maps[0].axes[axis] = axis < end ? kMixed : axis + growth;
  }
  for (auto index = first; index != last; ++index) {
    if (!index->value()->type().dtype.starts_with("int")) return std::nullopt;  // A mask.
    maps.push_back(Aligned(*index->value(), end + growth));
  }
  return maps;
}

// Covers `x[mask] = number`, where the mask has the first axes of `x`.
Maps PutWhere(const Site& site) {
  const auto* indices = site.call["indices"].As<ir::Argument::List>();
  const ir::Value* mask = indices && indices->size() == 1 ? indices->front().value() : nullptr;
  const ir::Value* number = site.call.operand("values");
  if (!mask || mask->type().dtype != "bool" || !number || Rank(*number) != 0) return std::nullopt;
  return AxisMaps{{&site.self, Range(site.rank)}, {mask, Range(Rank(*mask))}, {number, {}}};
}

Maps OfOp(const Site& site) {
  const Call& call = site.call;
  const auto when = [](bool holds, Maps maps) { return holds ? maps : std::nullopt; };
  const ir::Value* weight = call.operand("weight");
  switch (call.op()) {
    case Op::kAlias:
    case Op::kClone:
    case Op::kContiguous:
    case Op::kCast:
    case Op::kCastCopy:
    case Op::kCastAs:
    case Op::kExpand:
      return AlongLast(site, 0);
    case Op::kExpandAs:
      return Broadcasting(site, Range(site.result_rank));
    case Op::kDropout:
      return when(call["train"] == ir::Argument(false), AlongLast(site, 0));
    case Op::kCat:
    case Op::kSlice:
    case Op::kNarrow:
    case Op::kSelect:
    case Op::kUnbind:
    case Op::kSplitBySizes:
    case Op::kSplitEvenly:
    case Op::kRepeatEach:
      return AlongAxis(site, call["dim"]);
    case Op::kSqueeze:
      return Squeeze(site);
    case Op::kStack:
    case Op::kUnsqueeze:
      return NewAxis(site);
    case Op::kPermute:
      return Permuted(site, ReadAxes(call["dims"], site.rank));
    case Op::kTranspose:
      return Swapped(site, call["dim0"], call["dim1"]);
    case Op::kSwapLastAxes:
      return Swapped(site, site.rank > 1 ? -2 : -1, -1);
    case Op::kReverseAxes: {
      const Axes axes = Range(site.rank);
      return OfSelf(site, {axes.rbegin(), axes.rend()});
    }
    case Op::kMoveAxis:
      return MoveAxis(site);
    case Op::kRepeat:
      return Repeat(site);
    case Op::kFlipOrRoll:
      return Mixing(site, ReadAxes(call["dims"], site.rank));
    case Op::kSliceScatter:
      return SliceScatter(site);
    case Op::kSelectScatter:
      return SelectScatter(site);
    case Op::kPad:
      return Pad(site);
    case Op::kCosineSimilarity:
      return ReducingPair(site, call["dim"]);
    case Op::kPairwiseDistance:
      return ReducingPair(site, -1);
    case Op::kDistances:
      return Distances(site);
    case Op::kLinear:
      if (weight && Rank(*weight) == 1) return MatrixProduct(site, "input", "weight");
      return when(weight && Rank(*weight) == 2, Linear(site, {"input"}));
    case Op::kBilinear:
      return Linear(site, {"input1", "input2"});
    case Op::kMatmul:
      return MatrixProduct(site, "self", "other");
    case Op::kAddMatmul:
      return MatrixProduct(site, "mat1", "mat2");
    case Op::kEinsum:
      return Einsum(site);
    case Op::kTensorDot:
      return TensorDot(site);
    case Op::kConvolution:
      return when(weight && Rank(*weight) == site.rank, AlongLast(site, site.rank - 1));
    case Op::kLayerNorm:
    case Op::kRmsNorm: {
      const auto* shape = call["normalized_shape"].As<ir::Argument::List>();
      return shape ? AlongLast(site, std::ssize(*shape)) : std::nullopt;
    }
    case Op::kBatchNorm:
    case Op::kPrelu:
      return when(call["training"] != ir::Argument(true) && site.result == 0,
                  Mixing(site, Axes{site.rank > 1 ? 1 : 0}));
    case Op::kGroupNorm:
      return AlongLast(site, site.rank - 1);
    case Op::kRenorm: {
      const std::optional<int64_t> axis = call.Axis("dim", site.rank);
      return axis ? Mixing(site, Without(Range(site.rank), *axis)) : std::nullopt;
    }
    case Op::kPool1d:
      return AlongLast(site, 1);
    case Op::kPool2d:
    case Op::kTriangle:
      return AlongLast(site, 2);
    case Op::kAttention:
      return Attention(site);
    case Op::kGru:
    case Op::kLstm:
    case Op::kRecurrentLayers:
      return RecurrentLayers(site);
    case Op::kRecurrentCell:
      return AllAligned(call, {"input", "hx"}, site.result_rank, 1);
    case Op::kEmbedding:
      return AllAligned(call, {"indices"}, site.result_rank - 1);
    case Op::kOneHot:  // With no number of classes, the largest id sets it.
      return when(call["num_classes"] != ir::Argument(-1), OfSelf(site, Range(site.rank)));
    case Op::kBucketize:
      return AllAligned(call, {"self"}, site.result_rank);
    case Op::kSearchSorted:
      return when(site.rank == 1, AllAligned(call, {"self"}, site.result_rank));
    case Op::kGather:
    case Op::kIndexSelect:
      return Gather(site);
    case Op::kScatter:
      return Scatter(site);
    case Op::kIndexPut:
      return PutWhere(site);
    case Op::kIndex:
      return Index(site);
    default:
      break;
  }
  // The rows of these families do not all list `dim`, so it must be given by name.
  const auto is_unnamed = [](const ir::NamedArgument& given) { return given.name.empty(); };
  const bool is_named = std::ranges::none_of(call.node().arguments(), is_unnamed);
  switch (call.family()) {
    case Family::kPointwise:
      return Broadcasting(site, Range(site.result_rank));
    case Family::kReduction:
      return when(is_named, Mixing(site, ReadAxes(call["dim"], site.rank)));
    case Family::kAlongAxis:
      return when(is_named, AlongAxis(site, call["dim"].is_none() ? -1 : call["dim"]));
    default:
      return std::nullopt;
  }
}

bool IsPlainTensor(const ir::Value* value) {
  return value->type().is_tensor() && Rank(*value) <= kMaxRank;
}

// A file's types need not be true to its operators.
bool Fits(const AxisMap& map, int64_t result_rank) {
  const auto exists = [&](int64_t axis) { return axis >= kMixed && axis < result_rank; };
  return IsPlainTensor(map.operand) && std::ssize(map.axes) == Rank(*map.operand) &&
         std::ranges::all_of(map.axes, exists);
}

}  // namespace

std::optional<AxisMaps> AxisMapsOf(const ir::Node& node, size_t result) {
  const std::vector<ir::Value*> operands = node.Operands();
  if (operands.empty() || result >= node.outputs().size() || !IsPlainTensor(operands[0]) ||
      !IsPlainTensor(node.output(result))) {
    return std::nullopt;
  }
  const Call call(node);
  const Site site{call, *operands[0], Rank(*operands[0]), result, Rank(*node.output(result))};
  const Maps maps = OfOp(site);
  const auto fits = [&](const AxisMap& map) { return Fits(map, site.result_rank); };
  return maps && std::ranges::all_of(*maps, fits) ? maps : std::nullopt;
}

}  // namespace regraft::ops
