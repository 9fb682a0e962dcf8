// Times what a server does to a KeyedJaggedTensor of 200 keys with up to ten ids a bag.

#include <numeric>
#include <vector>

#include "ATen/ops/randint.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {
namespace {

constexpr int64_t kKeys = 200;

KeyedJaggedTensor RandomFeatures(int64_t batch) {
  std::vector<std::string> keys(kKeys);
  for (int64_t k = 0; k < kKeys; ++k) keys[k] = absl::StrCat("feature_", k);
  const at::Tensor lengths = at::randint(11, {kKeys * batch}, at::kInt);
  const at::Tensor ids = at::randint(1000, {lengths.sum().item<int64_t>()}, at::kLong);
  return KeyedJaggedTensor::FromLengths(keys, ids, lengths).value();
}

template <typename Operation>
void Register(const char* name, Operation operation) {
  const auto time = [operation](benchmark::State& state) {
    const KeyedJaggedTensor features = RandomFeatures(state.range(0));
    for (auto _ : state) benchmark::DoNotOptimize(operation(features).value());
  };
  benchmark::RegisterBenchmark(name, time)->Arg(1)->Arg(128)->Unit(benchmark::kMicrosecond);
}

void RegisterBenchmarks() {
  using Kjt = KeyedJaggedTensor;
  std::vector<int64_t> backwards(kKeys);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  Register("FromLengths",
           [](const Kjt& x) { return Kjt::FromLengths(x.keys(), x.values(), x.lengths()); });
  Register("FromOffsets",
           [](const Kjt& x) { return Kjt::FromOffsets(x.keys(), x.values(), x.offsets()); });
  Register("Permute", [backwards](const Kjt& x) { return x.Permute(backwards); });
  Register("Split", [](const Kjt& x) { return x.Split({kKeys / 2, kKeys / 2}); });
  Register("ToDict", [](const Kjt& x) { return x.ToDict(); });
  Register("JoinBatches", [](const Kjt& x) { return Kjt::JoinBatches({x, x, x, x}); });
}

}  // namespace
}  // namespace regraft

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  regraft::RegisterBenchmarks();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
