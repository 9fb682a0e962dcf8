// The only file that nvcc compiles.

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cstddef>
#include <cstdint>
#include <cub/device/device_scan.cuh>
#include <limits>
#include <type_traits>
#include <variant>

#include "regraft/cuda/kernels/enqueue.h"
#include "regraft/cuda/kernels/grid.h"

namespace regraft::cuda {
namespace {

// Three blocks to a multiprocessor leave a thread 80 registers. With four, pooling spills.
constexpr int kMinResidentBlocks = 3;

template <typename Body>
__global__ void __launch_bounds__(kThreadsPerBlock, kMinResidentBlocks)
    RunGrid(const __grid_constant__ Body body) {
  RunThread(body, blockIdx.x, threadIdx.x);
}

template <typename Body>
cudaError_t EnqueueGrid(const Body& body, cudaStream_t stream) {
  const int64_t blocks = BlocksFor(body.threads);
  if (blocks == 0) return cudaSuccess;
  if (blocks > std::numeric_limits<int32_t>::max()) return cudaErrorInvalidConfiguration;
  cudaLaunchConfig_t config = {};
  config.gridDim = blocks;
  config.blockDim = kThreadsPerBlock;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, RunGrid<Body>, body);
}

// With no scratch, it only says how much it needs.
cudaError_t EnqueueScan(const Scan& scan, void* scratch, size_t& bytes, cudaStream_t stream) {
  const auto terms = thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0), scan);
  return cub::DeviceScan::ExclusiveSum(scratch, bytes, terms, scan.sums, scan.count + 1, stream);
}

}  // namespace

cudaError_t GetScratchBytes(const Kernel& kernel, size_t* bytes) {
  *bytes = 0;
  const auto* scan = std::get_if<Scan>(&kernel);
  return scan ? EnqueueScan(*scan, nullptr, *bytes, nullptr) : cudaSuccess;
}

cudaError_t Enqueue(const Kernel& kernel, void* scratch, size_t scratch_bytes,
                    cudaStream_t stream) {
  const auto enqueue = [&]<typename Body>(const Body& body) {
    if constexpr (std::is_same_v<Body, Scan>) {
      return EnqueueScan(body, scratch, scratch_bytes, stream);
    } else {
      return EnqueueGrid(body, stream);
    }
  };
  return std::visit(enqueue, kernel);
}

}  // namespace regraft::cuda
