// Every spelling of a product, as a contraction.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "regraft/graph/ops/einsum.h"
#include "regraft/graph/regions/site.h"
#include "regraft/graph/tiles/contraction.h"

namespace regraft::regions {
namespace {

using enum kernels::Function;
using ops::Op;
using tiles::Factor;
using Result = std::optional<View>;

Dims Range(int64_t count, int64_t first) {
  Dims labels(count);
  std::iota(labels.begin(), labels.end(), first);
  return labels;
}

Result Linear(Site& f) {
  const View weight = f.Tensor("weight");
  if (weight.rank() > 2) return std::nullopt;
  const Result product =
      Matmul(f.builder, f.Tensor("input"), weight.rank() == 2 ? weight.Swap(0, 1) : weight);
  return product && f.Has("bias") ? f(kAdd, *product, f.Operand("bias", product->sizes)) : product;
}

Result AddMatmul(Site& f) {
  const Result product = Matmul(f.builder, f.Tensor("mat1"), f.Tensor("mat2"));
  // A factor of 0 would have to hide the NaNs of its term.
  if (!product || f.Number("alpha") == 0 || f.Number("beta") == 0) return std::nullopt;
  const auto times = [&](std::string_view name, const View& x) {
    return f.Number(name) == 1 ? x : f(kMul, x, f.Number(name));
  };
  return f(kAdd, times("alpha", *product), times("beta", f.Operand("self", product->sizes)));
}

// From left to right, as ATen does without a path.
Result Einsum(Site& site) {
  const std::optional<ops::EinsumLabels> labels = ops::ReadEinsum(site.call);
  const std::vector<ir::Value*> operands = site.call.node().Operands();
  if (!labels) return std::nullopt;
  Factor done{site.Tensor(operands[0]), labels->operands[0]};
  if (operands.size() == 1)
    return Contract(site.builder, done, {site.builder.Number(1)}, labels->result);
  for (size_t i = 1; i < operands.size(); ++i) {
    Dims kept = labels->result;
    for (const Dims& later : absl::MakeSpan(labels->operands).subspan(i + 1)) {
      for (const int64_t label : later) {
        if (!absl::c_contains(kept, label)) kept.push_back(label);
      }
    }
    const Result product =
        Contract(site.builder, done, {site.Tensor(operands[i]), labels->operands[i]}, kept);
    if (!product || product->count() > tiles::kMaxEntries) return std::nullopt;
    done = {*product, kept};
  }
  return done.view;
}

Result TensorDot(Site& site) {
  Factor left{site.Tensor("self")};
  Factor right{site.Tensor("other")};
  left.labels = Range(left.view.rank(), 0);
  right.labels = Range(right.view.rank(), left.view.rank());
  const Dims of_left = site.Axes("dims_self", left.view.rank());
  const Dims of_right = site.Axes("dims_other", right.view.rank());
  if (of_left.size() != of_right.size()) return std::nullopt;
  Dims kept = Range(left.view.rank() + right.view.rank(), 0);
  for (size_t i = 0; i < of_left.size(); ++i) {
    std::erase(kept, of_left[i]);
    std::erase(kept, std::exchange(right.labels[of_right[i]], of_left[i]));
  }
  return Contract(site.builder, left, right, kept);
}

// The input is viewed as [batch, channels, places..., taps...], in which windows overlap.
Result Convolution(Site& f) {
  View in = f.Tensor("input");
  const View weight = f.Tensor("weight");
  const int64_t rank = weight.rank();
  if (rank < 3 || in.rank() != rank || std::ssize(f.sizes) != rank || f.Number("groups", 1) != 1 ||
      f.IsTrue("transposed") || in.sizes[1] != weight.sizes[1] || f.sizes[1] != weight.sizes[0]) {
    return std::nullopt;
  }
  const auto setting = [&](std::string_view name, int64_t axis, int64_t least) {
    const Dims given = f.Integers(name);
    const int64_t value =
        given.empty() ? least : given[std::min<size_t>(axis - 2, given.size() - 1)];
    return f.Require(value >= least && value < 1024) ? value : least;
  };
  for (int64_t axis = 2; axis < rank && f.Require(in.count() <= tiles::kMaxEntries); ++axis) {
    in = Pad(f, in, axis, setting("padding", axis, 0), setting("padding", axis, 0), 0);
  }
  Factor windows{in, Range(rank, 0)};
  Factor filters{weight, {-1, 1}};
  for (int64_t axis = 2; axis < rank; ++axis) {
    const int64_t stride = setting("stride", axis, 1);
    const int64_t dilation = setting("dilation", axis, 1);
    f.Require((f.sizes[axis] - 1) * stride + (weight.sizes[axis] - 1) * dilation < in.sizes[axis]);
    const View taps = in.Slice(axis, 0, weight.sizes[axis], dilation);
    windows.view = windows.view.Slice(axis, 0, f.sizes[axis], stride);
    windows.view.sizes.push_back(taps.sizes[axis]);
    windows.view.strides.push_back(taps.strides[axis]);
    windows.labels.push_back(-axis);
    filters.labels.push_back(-axis);
  }
  Dims kept = Range(rank, 0);
  kept[1] = -1;
  Result product = f.ok() ? Contract(f.builder, windows, filters, kept) : std::nullopt;
  if (!product || !f.Has("bias")) return product;
  View bias = f.Operand("bias", {weight.sizes[0]});
  while (bias.rank() < rank - 1) bias = bias.Unsqueeze(bias.rank());
  return f(kAdd, *product, bias);
}

// What is added to scores of `sizes`, if anything.
Result AttentionMask(Site& f, const Dims& sizes) {
  if (f.IsTrue("is_causal")) {
    f.Require(!f.Has("attn_mask"));
    const Dims last(sizes.end() - 2, sizes.end());
    std::vector<float> mask(tiles::Count(last));
    for (int64_t i = 0; i < std::ssize(mask); ++i)
      mask[i] = i % last[1] > i / last[1] ? -INFINITY : 0;
    return f.builder.program().AddConstant(std::move(mask), last);
  }
  if (!f.Has("attn_mask")) return std::nullopt;
  const View mask = f.Operand("attn_mask", sizes);
  return f.ok() && f.call.operand("attn_mask") &&
                 f.call.operand("attn_mask")->type().dtype == "bool"
             ? f(kSelect, mask, 0, -INFINITY)
             : mask;
}

Result Attention(Site& f) {
  const View query = f.Tensor("query");
  const View key = f.Tensor("key");
  if (query.rank() < 2 || key.rank() < 2 || f.Number("dropout_p") != 0) return std::nullopt;
  // The keys are copied anyway, to turn them.
  const View scaled = f(kMul, key, f.Number("scale", 1 / std::sqrt(query.sizes.back())));
  Result scores = Matmul(f.builder, query, scaled.Swap(key.rank() - 2, key.rank() - 1));
  if (!scores || scores->count() > tiles::kMaxEntries) return std::nullopt;
  if (const Result mask = AttentionMask(f, scores->sizes)) scores = f(kAdd, *scores, *mask);
  return Matmul(f.builder, Softmax(f, *scores, scores->rank() - 1, /*is_safe=*/true),
                f.Tensor("value"));
}

Result OfOp(Site& site) {
  switch (site.call.op()) {
    case Op::kLinear:
      return Linear(site);
    case Op::kMatmul:
      return Matmul(site.builder, site.Tensor("self"), site.Tensor("other"));
    case Op::kAddMatmul:
      return AddMatmul(site);
    case Op::kEinsum:
      return Einsum(site);
    case Op::kTensorDot:
      return TensorDot(site);
    case Op::kConvolution:
      return Convolution(site);
    case Op::kAttention:
      return Attention(site);
    default:
      return std::nullopt;
  }
}

}  // namespace

Results LowerProduct(Site& site) {
  const Result result = site.GivesFloats() ? OfOp(site) : std::nullopt;
  return result ? Results{*result} : Results();
}

}  // namespace regraft::regions
