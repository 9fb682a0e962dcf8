// Reductions, softmax and the norms.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "regraft/graph/regions/site.h"

namespace regraft::regions {
namespace {

using enum kernels::Function;
using kernels::Reduction;
using ops::Op;

// With or without the axes that were reduced, as the result's type has it.
Results InResultShape(Site& site, const View& reduced) {
  if (reduced.count() != tiles::Count(site.sizes)) return {};
  return {site.builder.Reshape(reduced, site.sizes)};
}

View Sum(Site& site, const View& x, const Dims& axes) {
  return site.builder.Reduce(Reduction::kSum, x, axes);
}

View Mean(Site& f, const View& x, const Dims& axes) {
  return f(kDiv, Sum(f, x, axes), static_cast<double>(x.Permute(axes).count()));
}

View Length(Site& f, const View& x, const Dims& axes) {
  return f(kSqrt, Sum(f, f(kMul, x, x), axes));
}

Results Reduce(Site& f) {
  const View x = f.builder.AsFloats(f.Tensor("self"));
  const Dims axes = f.Axes("dim", x.rank());
  if (axes.empty()) return {};
  switch (f.call.op()) {
    case Op::kSum:
      return InResultShape(f, Sum(f, x, axes));
    case Op::kMean:
      return InResultShape(f, Mean(f, x, axes));
    case Op::kLargest:
      return InResultShape(f, f.builder.Reduce(Reduction::kMax, x, axes));
    case Op::kSmallest:
      return InResultShape(f, f.builder.Reduce(Reduction::kMin, x, axes));
    default:
      if (f.Number("ord") == 1) return InResultShape(f, Sum(f, f(kAbs, x), axes));
      return f.Number("ord") == 2 ? InResultShape(f, Length(f, x, axes)) : Results();
  }
}

Results CosineSimilarity(Site& f) {
  const View a = f.Tensor("x1");
  const View b = f.Tensor("x2");
  const std::optional<View> wide_a = a.Expand(b.sizes);
  const std::optional<View> x = wide_a ? wide_a : a;
  const std::optional<View> y = b.Expand(x->sizes);
  const Dims axes = {f.Axis("dim", x->rank())};
  if (!y || !f.ok()) return {};
  const auto unit = [&](const View& v) {
    return f(kDiv, v, f(kMax, Length(f, v, axes), f.Number("eps", 1e-8)));
  };
  return InResultShape(f, Sum(f, f(kMul, unit(*x), unit(*y)), axes));
}

// The last axes, which a norm is over. Empty if they are not the input's.
Dims NormalizedAxes(Site& site, const View& x) {
  const Dims shape = site.Integers("normalized_shape");
  if (std::ssize(shape) > x.rank() || !std::equal(shape.rbegin(), shape.rend(), x.sizes.rbegin()))
    return {};
  Dims axes(shape.size());
  std::iota(axes.begin(), axes.end(), x.rank() - std::ssize(shape));
  return axes;
}

Results LayerNorm(Site& site) {
  const View x = site.Tensor("input");
  const Dims axes = NormalizedAxes(site, x);
  if (axes.empty()) return {};
  const int64_t width = x.Permute(axes).count();
  Dims rows(x.sizes.begin(), x.sizes.begin() + axes[0]);
  rows.push_back(width);
  tiles::LayerNorm norm{static_cast<float>(site.Number("eps", 1e-5)),
                        site.Constant("weight", width, 1), site.Constant("bias", width, 0)};
  const View in = site.builder.AsRows(site.builder.Reshape(x, rows));
  return {*site.builder.Add(std::move(norm), {in}, rows).Reshape(x.sizes)};
}

Results RmsNorm(Site& f) {
  const View x = f.Tensor("input");
  const Dims axes = NormalizedAxes(f, x);
  if (axes.empty()) return {};
  const double epsilon = f.Number("eps", std::numeric_limits<float>::epsilon());
  const View normal =
      f(kMul, x, f(kDiv, 1, f(kSqrt, f(kAdd, Mean(f, f(kMul, x, x), axes), epsilon))));
  return {f.Has("weight") ? f(kMul, normal, f.Operand("weight", x.sizes)) : normal};
}

// With its running statistics, it is a scale and a shift for each channel.
Results BatchNorm(Site& f) {
  const View x = f.Tensor("input");
  if (x.rank() < 2 || f.IsTrue("training") || !f.Has("running_mean") || !f.Has("running_var"))
    return {};
  const int64_t channels = x.sizes[1];
  std::vector<float> scale = f.Constant("weight", channels, 1);
  std::vector<float> shift = f.Constant("bias", channels, 0);
  const std::vector<float> mean = f.Constant("running_mean", channels, 0);
  const std::vector<float> variance = f.Constant("running_var", channels, 1);
  const double epsilon = f.Number("eps");
  for (int64_t i = 0; i < channels; ++i) {
    scale[i] *= static_cast<float>(1 / std::sqrt(variance[i] + epsilon));
    shift[i] -= mean[i] * scale[i];
  }
  Dims sizes(x.rank() - 1, 1);
  sizes[0] = channels;
  tiles::Program& program = f.builder.program();
  return {f(kAdd, f(kMul, x, program.AddConstant(std::move(scale), sizes)),
            program.AddConstant(std::move(shift), sizes))};
}

}  // namespace

View Softmax(Site& site, const View& value, int64_t axis, bool is_safe) {
  const int64_t last = value.rank() - 1;
  const View rows = site.builder.AsRows(value.Swap(axis, last));
  return site.builder.Add(tiles::Softmax{is_safe}, {rows}, rows.sizes).Swap(axis, last);
}

Results LowerReductionOrNorm(Site& site) {
  if (!site.GivesFloats()) return {};
  switch (site.call.op()) {
    case Op::kSum:
    case Op::kMean:
    case Op::kLargest:
    case Op::kSmallest:
    case Op::kVectorNorm:
      return Reduce(site);
    case Op::kCosineSimilarity:
      return CosineSimilarity(site);
    case Op::kSoftmax:
    case Op::kSafeSoftmax: {
      const View x = site.Tensor("self");
      const int64_t axis = site.Axis("dim", x.rank());
      return site.ok() ? Results{Softmax(site, x, axis, site.call.Is(Op::kSafeSoftmax))}
                       : Results();
    }
    case Op::kLayerNorm:
      return LayerNorm(site);
    case Op::kRmsNorm:
      return RmsNorm(site);
    case Op::kBatchNorm:
      return BatchNorm(site);
    default:
      return {};
  }
}

}  // namespace regraft::regions
