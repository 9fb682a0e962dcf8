// Times EmbeddingBagCollection beside one at::embedding_bag per table and a cat, on one thread.

#include <cstdint>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "ATen/Parallel.h"
#include "ATen/core/Tensor.h"
#include "ATen/ops/cat.h"
#include "ATen/ops/embedding_bag.h"
#include "ATen/ops/rand.h"
#include "ATen/ops/randint.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "c10/core/InferenceMode.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"

namespace regraft {
namespace {

struct Workload {
  const char* name;
  int64_t tables;
  int64_t rows;
  int64_t dim;
  int64_t min_ids;  // In a bag.
  int64_t max_ids;
};

constexpr Workload kWorkloads[] = {
    {.name = "dlrm", .tables = 26, .rows = 200'000, .dim = 64, .min_ids = 1, .max_ids = 1},
    {.name = "wide", .tables = 200, .rows = 50'000, .dim = 16, .min_ids = 0, .max_ids = 10},
};

// A workload's tables, on ordinary and on huge pages.
struct Collections {
  const Workload* workload;
  EmbeddingBagCollection ordinary;
  EmbeddingBagCollection resident;
};

// Keeps only the latest workload's, which are gigabytes.
const Collections& CollectionsOf(const Workload& workload) {
  static std::unique_ptr<Collections> latest;
  if (latest && latest->workload == &workload) return *latest;
  latest.reset();
  std::vector<TableConfig> ordinary;
  std::vector<TableConfig> resident;
  for (int64_t t = 0; t < workload.tables; ++t) {
    const std::string name = absl::StrCat("feature_", t);
    const auto table = EmbeddingTable::FromWeights(at::rand({workload.rows, workload.dim})).value();
    ordinary.push_back({.name = name, .table = table});
    resident.push_back({.name = name, .table = table.MakeResident().value()});
  }
  latest =
      std::make_unique<Collections>(&workload, EmbeddingBagCollection::Create(ordinary).value(),
                                    EmbeddingBagCollection::Create(resident).value());
  return *latest;
}

struct Request {
  KeyedJaggedTensor features;
  std::vector<JaggedTensor> per_table;  // Split ahead of time, so that ATen is not charged for it.
};

Request NewRequest(const Workload& workload, const KeyList& keys, int64_t batch) {
  const at::Tensor lengths =
      at::randint(workload.min_ids, workload.max_ids + 1, {workload.tables * batch}, at::kInt);
  const at::Tensor ids = at::randint(workload.rows, {lengths.sum().item<int64_t>()}, at::kLong);
  Request request{KeyedJaggedTensor::FromLengths(keys, ids, lengths).value()};
  for (int64_t t = 0; t < workload.tables; ++t) request.per_table.push_back(request.features[t]);
  return request;
}

at::Tensor Ordinary(const Collections& collections, const Request& request) {
  return collections.ordinary.Forward(request.features).value().values();
}

at::Tensor Resident(const Collections& collections, const Request& request) {
  return collections.resident.Forward(request.features).value().values();
}

at::Tensor ATen(const Collections& collections, const Request& request) {
  std::vector<at::Tensor> pooled;
  pooled.reserve(request.per_table.size());
  for (const TableConfig& config : collections.ordinary.tables()) {
    const JaggedTensor& bags = request.per_table[pooled.size()];
    pooled.push_back(std::get<0>(at::embedding_bag(
        config.table.data(), bags.values(), bags.offsets(), /*scale_grad_by_freq=*/false,
        /*mode=*/0, /*sparse=*/false, /*per_sample_weights=*/{}, /*include_last_offset=*/true)));
  }
  return at::cat(pooled, 1);
}

using Contestant = at::Tensor (*)(const Collections&, const Request&);

void Time(benchmark::State& state, const Workload& workload, Contestant contestant) {
  const c10::InferenceMode inference;
  const Collections& collections = CollectionsOf(workload);
  const KeyList keys = collections.ordinary.output_keys();
  const int64_t batch = state.range(0);
  const Request probe = NewRequest(workload, keys, batch);
  if (!contestant(collections, probe).allclose(ATen(collections, probe), 1e-5, 1e-5)) {
    state.SkipWithError("the answers differ from ATen's");
    return;
  }

  // No request is used twice. They are made a few at a time, since pausing the timer is slow.
  std::vector<Request> requests;
  size_t next = 0;
  for (auto _ : state) {
    if (next == requests.size()) {
      state.PauseTiming();
      requests.clear();
      next = 0;
      while (std::ssize(requests) <= 32 / batch) {
        requests.push_back(NewRequest(workload, keys, batch));
      }
      state.ResumeTiming();
    }
    benchmark::DoNotOptimize(contestant(collections, requests[next++]));
  }
  state.SetItemsProcessed(state.iterations() * batch);
}

void RegisterBenchmarks() {
  const std::pair<const char*, Contestant> contestants[] = {
      {"regraft", Ordinary}, {"regraft_resident", Resident}, {"aten", ATen}};
  for (const Workload& workload : kWorkloads) {
    for (const int64_t batch : {1, 16, 128, 1024}) {
      for (const auto& [name, contestant] : contestants) {
        benchmark::RegisterBenchmark(
            absl::StrCat(workload.name, "/", name),
            [&workload, contestant](benchmark::State& state) { Time(state, workload, contestant); })
            ->Arg(batch)
            ->Unit(benchmark::kMicrosecond);
      }
    }
  }
}

}  // namespace
}  // namespace regraft

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  at::set_num_threads(1);
  regraft::RegisterBenchmarks();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
