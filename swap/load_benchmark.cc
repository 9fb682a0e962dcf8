// Usage: load_benchmark [MODEL...]
//
// Times Model::Load on each file, or on the example.

#include <string>
#include <vector>

#include "benchmark/benchmark.h"
#include "regraft/swap/model.h"

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::vector<std::string> paths(argv + 1, argv + argc);
  if (paths.empty()) paths = {"examples/dlrm/model.pt2"};
  for (const std::string& path : paths) {
    const auto time = [path](benchmark::State& state) {
      for (auto _ : state) {
        const absl::Status status = regraft::Model::Load(path).status();
        if (!status.ok()) return state.SkipWithError(std::string(status.message()));
      }
    };
    benchmark::RegisterBenchmark(path, time)->Unit(benchmark::kMillisecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
