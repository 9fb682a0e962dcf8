// Times the dense kernels at the sizes of DLRM's top layers and interaction, on one thread.

#include <vector>

#include "benchmark/benchmark.h"
#include "regraft/graph/kernels/linear.h"
#include "regraft/graph/kernels/pairwise_dots.h"
#include "regraft/graph/kernels/rows.h"

namespace regraft::kernels {
namespace {

void CountFlops(benchmark::State& state, int64_t multiplications) {
  state.counters["flops"] = {2.0 * static_cast<double>(multiplications),
                             benchmark::Counter::kIsIterationInvariantRate};
}

void Layers(benchmark::State& state, const std::vector<int64_t>& widths) {
  const int64_t rows = state.range(0);
  const auto precision = static_cast<Precision>(state.range(1));
  std::vector<PackedLinear> layers;
  int64_t multiplications = 0;
  for (size_t i = 1; i < widths.size(); ++i) {
    const std::vector<float> weights(widths[i - 1] * widths[i], 0.01f);
    layers.emplace_back(PackedLinear::Source{widths[i - 1], widths[i], weights.data(), 1,
                                             widths[i - 1], nullptr, true, nullptr,
                                             PrecisionFor(precision, widths[i - 1], widths[i])});
    multiplications += rows * std::ssize(weights);
  }
  const std::vector<float> in(rows * widths.front(), 1);
  std::vector<float> out(rows * widths.back());
  for (auto _ : state) {
    ApplyLayers(layers, {{in.data(), widths.front(), widths.front()}}, 0, rows, out.data());
    benchmark::ClobberMemory();
  }
  CountFlops(state, multiplications);
}

void Interaction(benchmark::State& state) {
  constexpr int32_t kVectors = 27;
  constexpr int64_t kDim = 64;
  const int64_t samples = state.range(0);
  const std::vector<float> in(samples * kVectors * kDim, 1);
  std::vector<PairwiseDots::Vector> vectors;
  std::vector<std::pair<int32_t, int32_t>> pairs;
  for (int32_t a = 0; a < kVectors; ++a) {
    vectors.push_back({in.data() + a * kDim, kVectors * kDim});
    for (int32_t b = a + 1; b < kVectors; ++b) pairs.emplace_back(a, b);
  }
  const PairwiseDots dots(pairs);
  std::vector<float> out(samples * dots.size());
  for (auto _ : state) {
    dots.Apply(vectors, kDim, 0, samples, out.data(), dots.size());
    benchmark::ClobberMemory();
  }
  CountFlops(state, samples * dots.size() * kDim);
}

void Attention(benchmark::State& state) {
  constexpr int64_t kRows = 200, kColumns = 50;
  const std::vector<float> scores(kRows * kColumns, 1);
  std::vector<float> weights(scores.size());
  for (auto _ : state) {
    Softmax(kRows, kColumns, {scores.data(), kColumns}, /*is_safe=*/true,
            {weights.data(), kColumns});
    benchmark::ClobberMemory();
  }
}

void Batches(benchmark::Benchmark* timed) {
  timed->Arg(1)->Arg(16)->Arg(128)->Arg(1024)->Unit(benchmark::kMicrosecond);
}

// The second argument is the precision: float32, bfloat16 and int8.
void BatchesAndPrecisions(benchmark::Benchmark* timed) {
  timed->ArgsProduct({{1, 16, 128, 1024}, {0, 1, 2}})->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(Layers, deep, {415, 512, 512, 256, 1})->Apply(BatchesAndPrecisions);
BENCHMARK_CAPTURE(Layers, wide, {3213, 128, 64, 1})->Apply(BatchesAndPrecisions);
BENCHMARK_CAPTURE(Layers, large, {3456, 512, 3456, 512, 3456, 1024, 1024})
    ->Apply(BatchesAndPrecisions);
BENCHMARK(Attention)->Unit(benchmark::kMicrosecond);
BENCHMARK(Interaction)->Apply(Batches);

}  // namespace
}  // namespace regraft::kernels

BENCHMARK_MAIN();
