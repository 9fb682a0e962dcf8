// Times a lookup in remote tables beside the same one in local tables, and measures what a row
// takes on a server. It starts its own servers on loopback.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "ATen/Parallel.h"
#include "ATen/core/Tensor.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/ones.h"
#include "ATen/ops/rand.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "c10/core/InferenceMode.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/valkey/valkey.h"
#include "regraft/tests/store/test_cluster.h"

namespace regraft {
namespace {

constexpr int64_t kTables = 26;
constexpr int64_t kDim = 64;
constexpr int64_t kRowBytes = kDim * sizeof(float);
constexpr int64_t kHotRows = 1000;
constexpr int64_t kColdRows = 40'000;
constexpr size_t kCacheBytes = 16 << 20;

// As long as the key of a published table.
std::string KeyOf(int64_t table) { return absl::StrCat("0123456789abcdef.", table); }

// The same tables in this process and on a cluster, and a stream of requests for them.
class Workload {
 public:
  Workload() {
    const auto store = ConnectValkey(cluster_.url(), {.cache_bytes = kCacheBytes}).value();
    std::vector<TableConfig> local, remote;
    for (int64_t t = 0; t < kTables; ++t) {
      const at::Tensor rows = at::rand({kHotRows + kColdRows, kDim});
      CHECK_OK(store->Write(KeyOf(t), 0, kRowBytes,
                            {static_cast<const char*>(rows.data_ptr()), rows.nbytes()}));
      const std::string name = absl::StrCat("feature_", t);
      local.push_back({.name = name, .table = EmbeddingTable::FromWeights(rows).value()});
      remote.push_back(
          {.name = name,
           .table =
               EmbeddingTable::Remote(KeyOf(t), rows.size(0), kDim, RowFormat::kFp32).value()});
    }
    local_ = EmbeddingBagCollection::Create(local);
    remote_ = EmbeddingBagCollection::Create(remote, /*weighted=*/false, {.store = store});
    // The hot rows, and then rows that nobody asks for again, take up all the cache's free room.
    for (int i = 0; i < 20; ++i) {
      const KeyedJaggedTensor request = NewRequest(/*batch=*/kHotRows, /*hot_share=*/1);
      CHECK(Pool(*remote_, request).equal(Pool(*local_, request)));
    }
    std::string filler(kCacheBytes, 'x');
    std::vector<int64_t> indices(kCacheBytes / kRowBytes);
    std::iota(indices.begin(), indices.end(), 0);
    CHECK_OK(store->Write("filler", 0, kRowBytes, filler));
    CHECK_OK(
        store->Read({{"filler", kRowBytes, indices, reinterpret_cast<uint8_t*>(filler.data())}}));
  }

  void Time(benchmark::State& state, bool remote, int64_t batch, double hot_share) {
    const int64_t served_before = cluster_.RowsServed();
    std::vector<double> seconds;
    for (auto _ : state) {
      const KeyedJaggedTensor request = NewRequest(batch, hot_share);
      const auto start = std::chrono::steady_clock::now();
      benchmark::DoNotOptimize(Pool(remote ? *remote_ : *local_, request));
      seconds.push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      state.SetIterationTime(seconds.back());
    }
    std::ranges::sort(seconds);
    state.counters["p50_us"] = 1e6 * seconds[seconds.size() / 2];
    state.counters["p99_us"] = 1e6 * seconds[seconds.size() * 99 / 100];
    const double ids = static_cast<double>(state.iterations() * batch * kTables);
    if (remote) state.counters["hit_rate"] = 1 - (cluster_.RowsServed() - served_before) / ids;
  }

 private:
  static at::Tensor Pool(const EmbeddingBagCollection& tables, const KeyedJaggedTensor& request) {
    return tables.Forward(request).value().values();
  }

  // One id in each bag. A cold id comes back only after all the others, long after its eviction.
  KeyedJaggedTensor NewRequest(int64_t batch, double hot_share) {
    const at::Tensor ids = at::empty({kTables * batch}, at::kLong);
    int64_t* next = ids.data_ptr<int64_t>();
    for (int64_t& cold : cold_ids_used_) {
      for (int64_t sample = 0; sample < batch; ++sample) {
        const bool hot = std::bernoulli_distribution(hot_share)(random_);
        *next++ = hot ? random_() % kHotRows : kHotRows + cold++ * 7919 % kColdRows;
      }
    }
    return KeyedJaggedTensor::FromLengths(KeyList(local_->output_keys()), ids,
                                          at::ones({kTables * batch}, at::kInt))
        .value();
  }

  TestCluster cluster_;
  absl::StatusOr<EmbeddingBagCollection> local_;
  absl::StatusOr<EmbeddingBagCollection> remote_;
  std::minstd_rand random_;
  int64_t cold_ids_used_[kTables] = {};
};

void Lookup(benchmark::State& state, bool remote) {
  static Workload workload;
  workload.Time(state, remote, state.range(0), state.range(1) / 100.0);
}

void BytesPerRow(benchmark::State& state) {
  const int64_t row_bytes = state.range(0);
  const int64_t step = (4 << 20) / row_bytes;
  const std::string rows(step * row_bytes, 'x');
  const TestServer server;
  const auto store = ConnectValkey(server.url()).value();
  const int64_t allocated = server.Statistic("used_memory:");
  int64_t count = 0;
  for (auto _ : state) {
    CHECK_OK(store->Write(KeyOf(0), count, row_bytes, rows));
    count += step;
  }
  state.counters["allocated"] = 1.0 * (server.Statistic("used_memory:") - allocated) / count;
}

BENCHMARK(BytesPerRow)->Arg(36)->Arg(72)->Arg(128)->Arg(256)->Arg(512)->Iterations(128);

void Configure(benchmark::Benchmark* lookup) {
  lookup->ArgNames({"batch", "hot_percent"})->Iterations(500)->UseManualTime();
  lookup->Unit(benchmark::kMicrosecond);
}

BENCHMARK_CAPTURE(Lookup, local, false)->ArgsProduct({{1, 16, 128}, {100, 0}})->Apply(Configure);
BENCHMARK_CAPTURE(Lookup, remote, true)
    ->ArgsProduct({{1, 16, 128}, {100, 99, 90, 50, 0}})
    ->Apply(Configure);

}  // namespace
}  // namespace regraft

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const c10::InferenceMode inference;
  at::set_num_threads(1);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
