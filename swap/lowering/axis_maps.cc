#include "regraft/swap/lowering/axis_maps.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace regraft::swap {
namespace {

using Axes = std::vector<int64_t>;
using Maps = std::optional<AxisMaps>;

// A call whose first operand is a tensor, or a list that starts with one.
struct Call {
  const ir::Node& node;
  const ir::Value& self;
  int64_t rank;
  int64_t result_rank;

  const ir::Value* Operand(std::string_view name) const { return node.argument(name).value(); }
};

Axes Range(int64_t count, int64_t first = 0) {
  Axes axes(std::max<int64_t>(count, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// Lines the operand up with the result's last axes, and mixes its own last `mixed`.
AxisMap Aligned(const ir::Value& operand, int64_t result_rank, int64_t mixed = 0) {
  Axes axes = Range(Rank(operand), result_rank - Rank(operand));
  std::fill(axes.end() - std::min(mixed, Rank(operand)), axes.end(), kMixed);
  return {&operand, std::move(axes)};
}

// One axis or a list of them. None at all stands for every axis.
std::optional<Axes> ReadAxes(const ir::Argument& argument, int64_t rank) {
  Axes axes;
  bool valid = true;
  argument.ForEachItem([&](const ir::Argument& item) {
    const auto* axis = item.As<int64_t>();
    if (axis && *axis >= -rank && *axis < rank) {
      axes.push_back((*axis + rank) % rank);
    } else if (!item.is_none()) {
      valid = false;
    }
  });
  if (!valid) return std::nullopt;
  return axes.empty() ? Range(rank) : axes;
}

// Mixes `mixed`. If the result lacks those axes, the later ones move up.
Maps Mixing(const Call& call, const std::optional<Axes>& mixed) {
  if (!mixed) return std::nullopt;
  Axes axes;
  int64_t next = 0;
  for (int64_t axis = 0; axis < call.rank; ++axis) {
    const bool mixes = std::ranges::count(*mixed, axis) > 0;
    axes.push_back(mixes ? kMixed : next);
    if (!mixes || call.result_rank == call.rank) ++next;
  }
  return AxisMaps{{{&call.self, std::move(axes)}}};
}

Maps Pointwise(const Call& call) {
  AxisMaps maps;
  for (const ir::Value* operand : call.node.Operands()) {
    if (operand->type().is_tensor()) maps.operands.push_back(Aligned(*operand, call.result_rank));
  }
  return maps;
}

Maps Elementwise(const Call& call) { return AxisMaps{{Aligned(call.self, call.result_rank)}}; }

Maps Dropout(const Call& call) {
  return call.node.argument("train") == ir::Argument(false) ? Elementwise(call) : std::nullopt;
}

Maps Reduction(const Call& call) {
  if (call.Operand("other")) return Pointwise(call);  // As `max(a, b)` is.
  return Mixing(call, ReadAxes(call.node.argument("dim"), call.rank));
}

Maps AlongDims(const Call& call) {
  return Mixing(call, ReadAxes(call.node.argument("dims"), call.rank));
}

// For operators that do the same to every tensor operand along the one axis `dim`.
template <int64_t kDefault>
Maps AlongDim(const Call& call) {
  const std::optional<int64_t> dim = AxisArgument(call.node, "dim", call.rank, kDefault);
  Maps maps = dim ? Mixing(call, Axes{*dim}) : std::nullopt;
  if (!maps) return maps;
  const Axes axes = maps->operands[0].axes;
  maps->operands.clear();
  for (const ir::Value* operand : call.node.Operands()) {
    if (operand->type().is_tensor() && Rank(*operand) == call.rank) {
      maps->operands.push_back({operand, axes});
    }
  }
  return maps;
}

template <int64_t kCount>
Maps AlongLast(const Call& call) {
  return AxisMaps{{Aligned(call.self, call.rank, kCount)}};
}

Maps AlongAllButFirst(const Call& call) { return Mixing(call, Range(call.rank - 1, 1)); }

Maps PerChannel(const Call& call) {
  if (call.node.argument("training") == ir::Argument(true)) return std::nullopt;
  return Mixing(call, Axes{call.rank > 1 ? 1 : 0});
}

Maps Convolution(const Call& call) {
  const ir::Value* weight = call.Operand("weight");
  return weight && Rank(*weight) == call.rank ? AlongAllButFirst(call) : std::nullopt;
}

Maps LayerNorm(const Call& call) {
  const auto* shape = call.node.argument("normalized_shape").As<ir::Argument::List>();
  if (!shape) return std::nullopt;
  return AxisMaps{{Aligned(call.self, call.rank, std::ssize(*shape))}};
}

Maps Pad(const Call& call) {
  const auto* widths = call.node.argument("pad").As<ir::Argument::List>();
  if (!widths) return std::nullopt;
  return AxisMaps{{Aligned(call.self, call.rank, std::ssize(*widths) / 2)}};
}

// For `stack` and `unsqueeze`.
Maps NewAxis(const Call& call) {
  const std::optional<int64_t> dim = AxisArgument(call.node, "dim", call.rank + 1);
  if (!dim) return std::nullopt;
  Axes axes = Range(call.rank + 1);
  axes.erase(axes.begin() + *dim);
  AxisMaps maps;
  for (const ir::Value* operand : call.node.Operands()) maps.operands.push_back({operand, axes});
  return maps;
}

Maps Permute(const Call& call) {
  const std::optional<Axes> order = ReadAxes(call.node.argument("dims"), call.rank);
  if (!order || std::ssize(*order) != call.rank) return std::nullopt;
  Axes axes(call.rank, kMixed);
  for (int64_t axis = 0; axis < call.rank; ++axis) axes[(*order)[axis]] = axis;
  return AxisMaps{{{&call.self, std::move(axes)}}};
}

// The defaults are those of `t`.
Maps Transpose(const Call& call) {
  const std::optional<int64_t> first = AxisArgument(call.node, "dim0", call.rank, 0);
  const std::optional<int64_t> second = AxisArgument(call.node, "dim1", call.rank, -1);
  if (!first || !second) return std::nullopt;
  Axes axes = Range(call.rank);
  std::swap(axes[*first], axes[*second]);
  return AxisMaps{{{&call.self, std::move(axes)}}};
}

Maps Linear(const Call& call) {
  AxisMaps maps;
  for (const std::string_view name : {"input", "input1", "input2"}) {
    if (const ir::Value* input = call.Operand(name)) {
      maps.operands.push_back(Aligned(*input, call.rank, 1));
    }
  }
  return maps;
}

// The factors are the last two tensors. One before them is added to their product.
Maps MatrixProduct(const Call& call) {
  std::vector<ir::Value*> tensors = call.node.Operands();
  std::erase_if(tensors, [](const ir::Value* operand) { return !operand->type().is_tensor(); });
  if (tensors.size() < 2) return std::nullopt;
  const ir::Value& left = *tensors.end()[-2];
  const ir::Value& right = *tensors.back();
  // A vector takes no part in the result's shape.
  AxisMap rows = Aligned(left, call.result_rank + (Rank(right) == 1 ? 1 : 0), 1);
  AxisMap columns = Aligned(right, call.result_rank + (Rank(left) == 1 ? 1 : 0), 2);
  if (Rank(right) > 1) columns.axes.back() = call.result_rank - 1;
  AxisMaps maps{{std::move(rows), std::move(columns)}};
  if (tensors.size() > 2) maps.operands.push_back(Aligned(call.self, call.result_rank));
  return maps;
}

Maps Einsum(const Call& call) {
  const auto* equation = call.node.argument("equation").As<std::string>();
  if (!equation || equation->find('.') != std::string::npos) return std::nullopt;
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(*equation, {{" ", ""}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  const std::vector<ir::Value*> operands = call.node.Operands();
  if (sides.size() != 2 || std::ssize(sides[1]) > kMaxRank || terms.size() != operands.size())
    return std::nullopt;
  AxisMaps maps;
  for (size_t i = 0; i < terms.size(); ++i) {
    Axes axes;
    for (const char letter : terms[i]) {
      const size_t place = sides[1].find(letter);
      axes.push_back(place == std::string::npos ? kMixed : static_cast<int64_t>(place));
    }
    maps.operands.push_back({operands[i], std::move(axes)});
  }
  return maps;
}

Maps Attention(const Call& call) {
  AxisMaps maps;
  for (const std::string_view name : {"query", "key", "value", "attn_mask"}) {
    if (const ir::Value* operand = call.Operand(name)) {
      maps.operands.push_back(Aligned(*operand, call.result_rank, 2));
    }
  }
  return maps;
}

// For `embedding` and `one_hot`, which turn each id into a row.
Maps RowPerId(const Call& call) {
  const ir::Value* ids = call.Operand("indices") ? call.Operand("indices") : &call.self;
  return AxisMaps{{{ids, Range(Rank(*ids))}}};
}

Maps SearchSorted(const Call& call) {
  const ir::Value* sought = call.Operand("self");
  if (!sought || call.rank != 1) return std::nullopt;
  return AxisMaps{{Aligned(*sought, call.result_rank)}};
}

// For `gather` and `index_select`, whose results have the index's entries along `dim`.
Maps Gather(const Call& call) {
  const std::optional<int64_t> dim = AxisArgument(call.node, "dim", call.rank);
  const ir::Value* index = call.Operand("index");
  if (!dim || !index || call.result_rank != call.rank) return std::nullopt;
  Maps maps = Mixing(call, Axes{*dim});
  if (maps) maps->operands.push_back({index, Range(Rank(*index), Rank(*index) == 1 ? *dim : 0)});
  return maps;
}

// Covers integer indices on neighbouring axes, whose common shape takes those axes' place.
Maps Index(const Call& call) {
  const auto* indices = call.node.argument("indices").As<ir::Argument::List>();
  if (!indices) return std::nullopt;
  const auto first = std::ranges::find_if(*indices, &ir::Argument::value);
  const auto last = std::find_if_not(first, indices->end(), std::mem_fn(&ir::Argument::value));
  if (std::any_of(last, indices->end(), std::mem_fn(&ir::Argument::value))) return std::nullopt;
  const int64_t end = last - indices->begin();
  const int64_t growth = call.result_rank - call.rank;
  AxisMaps maps{{{&call.self, Range(call.rank)}}};
  for (int64_t axis = first - indices->begin(); axis < call.rank; ++axis) {
    maps.operands[0].axes[axis] = axis < end ? kMixed : axis + growth;
  }
  for (auto index = first; index != last; ++index) {
    if (!index->value()->type().dtype.starts_with("int")) return std::nullopt;  // A mask.
    maps.operands.push_back(Aligned(*index->value(), end + growth));
  }
  return maps;
}

Maps Regroup(const Call& call) {
  AxisMaps maps;
  call.node.argument("pooled_embs").ForEachItem([&](const ir::Argument& item) {
    if (item.value()) maps.operands.push_back({item.value(), {0, kMixed}});
  });
  return maps;
}

struct Rule {
  Maps (*apply)(const Call&);
  std::string_view operators;  // Base names, between spaces.
  bool only_moves = false;
};

constexpr Rule kRules[] = {
    {Pointwise,
     "abs acos add addcdiv addcmul asin atan atan2 bitwise_and bitwise_left_shift bitwise_not "
     "bitwise_or bitwise_right_shift bitwise_xor __and__ __or__ __xor__ ceil celu clamp clamp_max "
     "clamp_min clip copy cos cosh div elu eq erf exp exp2 expm1 fill floor floor_divide fmax fmin "
     "fmod full_like ge gelu gt hardsigmoid hardswish hardtanh isfinite isinf isnan le leaky_relu "
     "lerp log log10 log1p log2 log_sigmoid logaddexp logical_and logical_not logical_or "
     "logical_xor logit lt masked_fill maximum minimum mish mul nan_to_num ne neg ones_like pow "
     "reciprocal relu relu6 remainder round rsqrt rsub selu sigmoid sign silu sin sinh softplus "
     "sqrt square sub tan tanh threshold true_divide trunc where xlogy zero zeros_like empty_like "
     "expand_as type_as"},
    {Elementwise, "_to_copy alias clone contiguous detach expand lift_fresh_copy repeat to", true},
    {Elementwise, "bucketize"},
    {Dropout, "dropout alpha_dropout feature_dropout", true},
    {Reduction,
     "all amax amin any argmax argmin linalg_vector_norm logsumexp max mean min nansum norm prod "
     "std sum var var_mean"},
    {AlongDim<0>,
     "cat chunk concat concatenate narrow select select_scatter slice slice_scatter split "
     "split_with_sizes split_with_sizes_copy unbind",
     true},
    {AlongDim<-1>,
     "_log_softmax _safe_softmax _softmax argsort cumprod cumsum diff glu log_softmax softmax sort "
     "topk"},
    {AlongDims, "flip roll", true},
    {AlongLast<2>, "tril triu"},
    {AlongAllButFirst, "group_norm"},
    {PerChannel, "_native_batch_norm_legit_no_training batch_norm prelu"},
    {Convolution, "conv1d conv2d convolution"},
    {LayerNorm, "layer_norm native_layer_norm rms_norm"},
    {Pad, "constant_pad_nd pad"},
    {NewAxis, "stack unsqueeze", true},
    {Permute, "permute", true},
    {Transpose, "t transpose", true},
    {Linear, "bilinear linear"},
    {MatrixProduct, "addmm baddbmm bmm matmul mm mv"},
    {Einsum, "einsum"},
    {Attention, "_scaled_dot_product_flash_attention_for_cpu scaled_dot_product_attention"},
    {RowPerId, "embedding one_hot"},
    {SearchSorted, "searchsorted"},
    {Gather, "gather index_select"},
    {Index, "index"},
    {Regroup, "fbgemm.permute_multi_embedding fbgemm.permute_multi_embedding_function"},
};

const Rule* FindRule(std::string_view name) {
  static const absl::NoDestructor kByName([] {
    absl::flat_hash_map<std::string_view, const Rule*> by_name;
    for (const Rule& rule : kRules) {
      for (const std::string_view op : absl::StrSplit(rule.operators, ' ')) by_name[op] = &rule;
    }
    return by_name;
  }());
  const auto found = kByName->find(name);
  return found == kByName->end() ? nullptr : found->second;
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

std::optional<AxisMaps> AxisMapsOf(const ir::Node& node) {
  const Rule* rule = FindRule(BaseName(node));
  const std::vector<ir::Value*> operands = node.Operands();
  const auto is_unnamed = [](const ir::NamedArgument& argument) { return argument.name.empty(); };
  if (!rule || operands.empty() || node.outputs().empty() || !IsPlainTensor(operands[0]) ||
      !IsPlainTensor(node.output()) || std::ranges::any_of(node.arguments(), is_unnamed)) {
    return std::nullopt;
  }
  const Call call{node, *operands[0], Rank(*operands[0]), Rank(*node.output())};
  Maps maps = rule->apply(call);
  const auto fits = [&](const AxisMap& map) { return Fits(map, call.result_rank); };
  if (!maps || !std::ranges::all_of(maps->operands, fits)) return std::nullopt;
  maps->only_moves = rule->only_moves;
  return maps;
}

std::string_view BaseName(const ir::Node& node) {
  std::string_view name = node.target();
  name = absl::StripPrefix(name.substr(0, name.rfind('.')), "aten.");
  return name.ends_with("__") ? name : absl::StripSuffix(name, "_");
}

std::optional<int64_t> AxisArgument(const ir::Node& node, std::string_view name, int64_t rank,
                                    int64_t fallback) {
  const ir::Argument& argument = node.argument(name);
  const int64_t* axis = argument.is_none() ? &fallback : argument.As<int64_t>();
  if (!axis || *axis < -rank || *axis >= rank) return std::nullopt;
  return (*axis + rank) % rank;
}

}  // namespace regraft::swap
