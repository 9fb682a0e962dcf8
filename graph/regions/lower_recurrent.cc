// GRUs and LSTMs over a fixed length, unrolled. The inputs of all times go through their layer at
// once.

#include <utility>
#include <vector>

#include "regraft/graph/regions/site.h"
#include "regraft/graph/tiles/contraction.h"

namespace regraft::regions {
namespace {

using enum kernels::Function;

// Each takes several steps, and some of the work on a region is quadratic.
constexpr int64_t kMaxCells = 512;

// [batch, width] each. A GRU has no cell.
struct State {
  View hidden;
  View cell;
};

// The two sums hold all gates side by side, in PyTorch's order.
State Advance(Site& f, const View& of_input, const View& of_hidden, const State& before) {
  const int64_t width = before.hidden.sizes[1];
  const auto part = [&](const View& gates, int64_t first, int64_t count = 1) {
    return gates.Slice(1, first * width, count * width);
  };
  if (f.call.Is(ops::Op::kGru)) {
    const View gates = f(kSigmoid, f(kAdd, part(of_input, 0, 2), part(of_hidden, 0, 2)));
    const View fresh =
        f(kTanh, f(kAdd, part(of_input, 2), f(kMul, part(gates, 0), part(of_hidden, 2))));
    return {f(kAdd, f(kMul, f(kSub, before.hidden, fresh), part(gates, 1)), fresh)};
  }
  const auto gate = [&](Function function, int64_t i) {
    return f(function, f(kAdd, part(of_input, i), part(of_hidden, i)));
  };
  const View cell =
      f(kAdd, f(kMul, gate(kSigmoid, 1), before.cell), f(kMul, gate(kSigmoid, 0), gate(kTanh, 2)));
  return {f(kMul, gate(kSigmoid, 3), f(kTanh, cell)), cell};
}

// Runs one layer in one direction over `in`, of [time, batch, features], and gives each time's
// hidden state. `weights` are the two matrices, and then their biases if there are any.
View Sweep(Site& f, const View& in, absl::Span<const View> weights, bool backwards, State& state) {
  const int64_t gates = (f.call.Is(ops::Op::kGru) ? 3 : 4) * state.hidden.sizes[1];
  const auto apply = [&](const View& x, size_t i) {
    const bool fits = weights[i].sizes == Dims{gates, x.sizes.back()} &&
                      (weights.size() == 2 || weights[2 + i].sizes == Dims{gates});
    const std::optional<View> sums =
        fits ? Matmul(f.builder, x, weights[i].Swap(0, 1)) : std::nullopt;
    if (!f.Require(sums.has_value())) return x;
    return weights.size() == 2 ? *sums : f(kAdd, *sums, weights[2 + i]);
  };
  const View of_inputs = apply(in, 0);
  Results hidden(in.sizes[0]);
  for (int64_t step = 0; step < in.sizes[0]; ++step) {
    const int64_t time = backwards ? in.sizes[0] - 1 - step : step;
    const View of_hidden = apply(state.hidden, 1);
    if (!f.ok()) return in;
    state = Advance(f, of_inputs.Select(0, time), of_hidden, state);
    hidden[time] = state.hidden.Unsqueeze(0);
  }
  return f.builder.Join(hidden, 0);
}

Results Tensors(Site& site, std::string_view name) {
  Results views;
  site.call[name].ForEachItem(
      [&](const ir::Argument& item) { views.push_back(site.Tensor(item.value())); });
  return views;
}

}  // namespace

Results LowerRecurrent(Site& site) {
  if (!site.call.Is(ops::Op::kGru, ops::Op::kLstm) || !site.GivesFloats()) return {};
  View x = site.Tensor("input");
  const Results initial = Tensors(site, "hx");
  const Results weights = Tensors(site, "params");
  const size_t weights_each = site.IsTrue("has_biases") ? 4 : 2;
  const int64_t directions = site.IsTrue("bidirectional") ? 2 : 1;
  const auto sweeps = static_cast<int64_t>(weights.size() / weights_each);
  if (!site.ok() || x.rank() != 3 || initial.size() != (site.call.Is(ops::Op::kGru) ? 1U : 2U) ||
      (site.IsTrue("train") && site.Number("dropout") != 0)) {
    return {};
  }
  if (site.IsTrue("batch_first")) x = x.Swap(0, 1);
  if (initial[0].rank() != 3 || initial[0].sizes != initial.back().sizes ||
      initial[0].sizes[0] != sweeps || initial[0].sizes[1] != x.sizes[1] ||
      sweeps % directions != 0 || sweeps * x.sizes[0] > kMaxCells) {
    return {};
  }

  Results hidden, cells;
  for (int64_t first = 0; first < sweeps; first += directions) {
    Results halves;
    for (int64_t sweep = first; sweep < first + directions; ++sweep) {
      State state{initial[0].Select(0, sweep), initial.back().Select(0, sweep)};
      halves.push_back(Sweep(site, x,
                             absl::MakeSpan(weights).subspan(sweep * weights_each, weights_each),
                             sweep > first, state));
      if (!site.ok()) return {};
      hidden.push_back(state.hidden.Unsqueeze(0));
      if (initial.size() == 2) cells.push_back(state.cell.Unsqueeze(0));
    }
    x = site.builder.Join(halves, 2);
  }
  Results results = {site.IsTrue("batch_first") ? x.Swap(0, 1) : x, site.builder.Join(hidden, 0)};
  if (!cells.empty()) results.push_back(site.builder.Join(cells, 0));
  return results;
}

}  // namespace regraft::regions
