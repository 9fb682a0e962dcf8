// Runs the kernels' tests on a GPU, and then measures the lookup. Without a GPU it exits with 77.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "gtest/gtest.h"
#include "regraft/cuda/cuda_status.h"
#include "regraft/cuda/gpu.h"
#include "regraft/cuda/lookup.h"
#include "regraft/cuda/testing/gpu_stream.h"
#include "regraft/sparse/kernels/reference_lookup.h"

namespace regraft::cuda {
namespace {

constexpr int kSkipped = 77;

// The median of several runs on the default stream.
double TimeInSeconds(absl::FunctionRef<absl::Status()> enqueue) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  CHECK_OK(ToStatus(cudaEventCreate(&start)));
  CHECK_OK(ToStatus(cudaEventCreate(&stop)));
  std::vector<float> milliseconds(21);
  for (float& elapsed : milliseconds) {
    CHECK_OK(enqueue());  // Keeps the GPU busy while the timed run is queued.
    CHECK_OK(ToStatus(cudaEventRecord(start)));
    CHECK_OK(enqueue());
    CHECK_OK(ToStatus(cudaEventRecord(stop)));
    CHECK_OK(ToStatus(cudaEventSynchronize(stop)));
    CHECK_OK(ToStatus(cudaEventElapsedTime(&elapsed, start, stop)));
  }
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  std::ranges::sort(milliseconds);
  return milliseconds[milliseconds.size() / 2] / 1e3;
}

class TimingStream final : public GpuStream {
 public:
  absl::Status Launch(const Kernel& kernel) override {
    last_launch_seconds = TimeInSeconds([&] { return GpuStream::Launch(kernel); });
    return absl::OkStatus();
  }

  double last_launch_seconds = 0;
};

// Bytes read and written per second.
double CopyBandwidth(Stream& stream) {
  constexpr int64_t kBytes = int64_t{1} << 29;
  const Buffer from = Must(stream.Allocate(kBytes));
  const Buffer to = Must(stream.Allocate(kBytes));
  return 2 * kBytes / TimeInSeconds([&] {
           return ToStatus(cudaMemcpyAsync(to.get(), from.get(), kBytes, cudaMemcpyDeviceToDevice));
         });
}

// The table takes 4.6 GB, which is far past any cache and past 32-bit offsets.
TEST(BandwidthTest, PoolsALargeTable) {
  constexpr int64_t kRows = 9'000'000, kDim = 128, kFeatures = 8, kBatch = 8192, kBag = 20;
  std::mt19937_64 random;
  // On the host each row starts one element after the last, which keeps the table small there.
  std::vector<float> elements(kRows + kDim);
  for (float& element : elements) element = std::uniform_real_distribution<float>(-1, 1)(random);
  const TableView table{.data = reinterpret_cast<const uint8_t*>(elements.data()),
                        .rows = kRows,
                        .row_stride = sizeof(float),
                        .encoding = {.dim = kDim}};
  std::vector<int64_t> ids(kFeatures * kBatch * kBag);
  for (int64_t& id : ids) id = static_cast<int64_t>(random() % kRows);
  std::vector<int64_t> offsets(kFeatures * kBatch + 1);
  for (int64_t bag = 0; bag < std::ssize(offsets); ++bag) offsets[bag] = bag * kBag;

  std::vector<float> expected(kBatch * kFeatures * kDim);
  TimingStream stream;
  const double copy = CopyBandwidth(stream);
  const DeviceArray<float> out(expected, stream);
  HostFeatures input{.ids = ids.data()};
  std::vector<FeatureLookup> reference;
  for (int64_t f = 0; f < kFeatures; ++f) {
    input.features.push_back({.offsets = {&offsets[f * kBatch], kBatch + 1}});
    reference.push_back({.table = &table,
                         .offsets = &offsets[f * kBatch],
                         .num_bags = kBatch,
                         .out = &expected[f * kDim],
                         .out_stride = kFeatures * kDim});
  }
  const std::vector<Lookup::Output> outputs(kFeatures, {table});
  const Lookup lookup = Must(Lookup::Create(outputs, BadIdPolicy::kError, stream));
  const PendingLookup pending = Must(lookup.Pool(input, kBatch, out.data(), stream));
  ASSERT_FALSE(Must(pending.FindBadId(input, stream)).has_value());
  ASSERT_FALSE(ReferencePoolBags({.features = reference, .ids = ids.data()}).has_value());
  const std::vector<float> actual = out.Read();
  for (size_t i = 0; i < actual.size(); ++i) ASSERT_NEAR(actual[i], expected[i], 1e-4) << i;

  const double bytes = (ids.size() * kDim + actual.size()) * sizeof(float) +
                       (ids.size() + offsets.size()) * sizeof(int64_t);
  const double pooled = bytes / stream.last_launch_seconds;
  cudaDeviceProp gpu;
  CHECK_OK(ToStatus(cudaGetDeviceProperties(&gpu, 0)));
  std::printf("%s: lookup %.0f GB/s, copy %.0f GB/s, share %.0f%%\n", gpu.name, pooled / 1e9,
              copy / 1e9, 100 * pooled / copy);
}

}  // namespace
}  // namespace regraft::cuda

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (const absl::Status gpu = regraft::cuda::CheckGpu(0); !gpu.ok()) {
    std::printf("SKIPPED: %s\n", std::string(gpu.message()).c_str());
    return regraft::cuda::kSkipped;
  }
  return RUN_ALL_TESTS();
}
