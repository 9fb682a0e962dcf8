// The steps that work on whole rows.

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "regraft/graph/kernels/product.h"
#include "regraft/graph/kernels/rows.h"
#include "regraft/graph/tiles/bound_step.h"
#include "regraft/graph/tiles/loops.h"

namespace regraft::tiles {
namespace {

using kernels::Matrix;
using kernels::Terms;

std::vector<Loop> LoopsOverAllBut(int64_t last, const Program& program, const Step& step) {
  Dims axes(step.result.rank() - last);
  std::iota(axes.begin(), axes.end(), 0);
  return LoopsOver(program, step, axes);
}

// Calls `kernel(tile, rows, in, out)` on as many of the step's rows at a time as it can.
template <typename Kernel>
BoundStep ForRows(const Program& program, const Step& step, Kernel kernel) {
  constexpr int64_t kEnoughRows = 12;
  std::vector<Loop> outer = LoopsOverAllBut(1, program, step);
  const auto place =
      program.is_batched && outer.back().size < kEnoughRows ? outer.begin() : outer.end() - 1;
  const Loop rows = *place;
  outer.erase(place);
  return [=, kernel = std::move(kernel), in = step.inputs[0], out = step.result](const Tile& tile) {
    ForEachTurn(outer, tile.samples, [&](const Offsets& at, bool) {
      kernel(tile, rows.Count(tile.samples),
             Matrix<const float>{tile.Start(in) + at[1], rows.strides[1], in.strides.back()},
             Matrix<float>{tile.Start(out) + at[0], rows.strides[0]});
    });
    return true;
  };
}

BoundStep BindProduct(const Program& program, const Step& step) {
  return [loops = LoopsOverAllBut(2, program, step), left = step.inputs[0], right = step.inputs[1],
          out = step.result](const Tile& tile) {
    const size_t rows = out.rank() - 2;
    ForEachTurn(loops, tile.samples, [&](const Offsets& at, bool) {
      kernels::Multiply(out.sizes[rows], left.sizes.back(), out.sizes.back(),
                        {tile.Start(left) + at[1], left.strides[rows], left.strides.back()},
                        {tile.Start(right) + at[2], right.strides[rows]},
                        {tile.Start(out) + at[0], out.strides[rows]});
    });
    return true;
  };
}

BoundStep BindTake(const Program& program, const Step& step) {
  return [loops = LoopsOver(program, step, {}), take = *step.As<Take>(), in = step.inputs[0],
          result = step.result](const Tile& tile) {
    ForEachTurn(loops, tile.samples, [&](const Offsets& at, bool) {
      const float* from = tile.Start(in) + at[1];
      float* out = tile.Start(result) + at[0];
      if (take.run == 1) {
        for (const int64_t place : take.places) *out++ = from[place];
      } else {
        for (const int64_t place : take.places) out = std::copy_n(from + place, take.run, out);
      }
    });
    return true;
  };
}

BoundStep BindDots(const Program& program, const Step& step) {
  std::vector<std::pair<View, int64_t>> pieces;  // Each with the stride of its samples.
  for (const View& input : step.inputs)
    pieces.emplace_back(input, program.BufferOf(input).sample_stride);
  return [pieces = std::move(pieces), pairs = step.As<Dots>()->pairs, result = step.result,
          out_stride = program.BufferOf(step.result).sample_stride](const Tile& tile) {
    absl::InlinedVector<kernels::PairwiseDots::Vector, 64> vectors;
    for (const auto& [in, stride] : pieces) {
      for (int64_t i = 0; i < in.sizes[0]; ++i)
        vectors.push_back({tile.Start(in) + i * in.strides[0], stride});
    }
    pairs.Apply(vectors, pieces[0].first.sizes[1], 0, tile.samples, tile.Start(result), out_stride);
    return true;
  };
}

// Shares the outputs among the team, if that is worth waking it.
void ApplyTogether(const kernels::PackedLinear& layer, const Team& team, int64_t rows,
                   Matrix<const float> in, Matrix<float> out, const Terms& terms) {
  constexpr int64_t kMinProductsPerThread = 1 << 21;
  constexpr int64_t kWidth = 4 * kernels::PackedLinear::kPanelWidth;
  // Fetching a weight takes as long as using it for this many rows.
  constexpr int64_t kRowsPerFetch = 16;
  const int64_t units = (layer.outputs() + kWidth - 1) / kWidth;
  const int64_t work = std::max(rows, kRowsPerFetch) * terms.inputs.size() * layer.outputs();
  const int64_t shares = std::min({team.size, units, work / kMinProductsPerThread});
  if (shares <= 1) return kernels::ApplyLayer(layer, rows, in, out, terms);
  const auto start = [&](int64_t share) {
    return std::min(units * share / shares * kWidth, layer.outputs());
  };
  team.run(shares, [&](int64_t share) {
    Terms own = terms;
    own.outputs = {start(share), start(share + 1)};
    kernels::ApplyLayer(layer, rows, in, out, own);
  });
}

}  // namespace

BoundStep BindLayer(const Program& program, const Step& step) {
  const Layer& layer = *step.As<Layer>();
  std::vector<BoundStep> pieces;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const Terms terms{.inputs = {layer.starts[i], layer.starts[i] + step.inputs[i].sizes.back()},
                      .outputs = {0, layer.packed->outputs()},
                      .add_to = i > 0             ? Terms::AddTo::kOut
                                : layer.adds_bias ? Terms::AddTo::kBias
                                                  : Terms::AddTo::kZero,
                      .is_last = layer.relu && i + 1 == step.inputs.size()};
    pieces.push_back(
        ForRows(program, {.inputs = {step.inputs[i]}, .result = step.result},
                [terms, packed = layer.packed](const Tile& tile, int64_t rows, auto in, auto out) {
                  ApplyTogether(*packed, tile.team, rows, in, out, terms);
                }));
  }
  if (pieces.size() == 1) return pieces[0];
  return [pieces = std::move(pieces)](const Tile& tile) {
    return std::ranges::all_of(pieces, [&](const BoundStep& piece) { return piece(tile); });
  };
}

BoundStep BindRows(const Program& program, const Step& step) {
  if (step.As<Product>()) return BindProduct(program, step);
  if (step.As<Take>()) return BindTake(program, step);
  if (step.As<Dots>()) return BindDots(program, step);
  const int64_t width = step.result.sizes.back();
  if (const Softmax* softmax = step.As<Softmax>()) {
    return ForRows(program, step,
                   [=, is_safe = softmax->is_safe](const Tile&, int64_t rows, auto in, auto out) {
                     kernels::Softmax(rows, width, in, is_safe, out);
                   });
  }
  return ForRows(program, step,
                 [=, norm = *step.As<LayerNorm>()](const Tile&, int64_t rows, auto in, auto out) {
                   kernels::LayerNorm(rows, width, in, norm.epsilon, norm.scale.data(),
                                      norm.shift.data(), out);
                 });
}

}  // namespace regraft::tiles
