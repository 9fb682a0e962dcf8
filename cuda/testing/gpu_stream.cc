#include "regraft/cuda/testing/gpu_stream.h"

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/cuda/cuda_status.h"
#include "regraft/cuda/gpu.h"

namespace regraft::cuda {

absl::StatusOr<Buffer> GpuStream::Allocate(int64_t bytes) {
  if (bytes == 0) return Buffer();
  void* data = nullptr;
  ABSL_RETURN_IF_ERROR(ToStatus(cudaMalloc(&data, bytes)));
  Buffer buffer(static_cast<std::byte*>(data), [](void* memory) {
    cudaDeviceSynchronize();
    cudaFree(memory);
  });
  ABSL_RETURN_IF_ERROR(ToStatus(cudaMemset(data, 0xFF, bytes)));
  return buffer;
}

absl::Status GpuStream::Upload(void* to, int64_t bytes, absl::FunctionRef<void(std::byte*)> fill) {
  ++counts.uploads;
  std::vector<std::byte> host(bytes);
  fill(host.data());
  return ToStatus(cudaMemcpy(to, host.data(), bytes, cudaMemcpyHostToDevice));
}

absl::Status GpuStream::Launch(const Kernel& kernel) {
  ++counts.launches;
  return LaunchOnGpu(kernel, *this);
}

absl::Status GpuStream::Download(const void* from, int64_t bytes, void* to) {
  ++counts.waits;
  return ToStatus(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost));
}

absl::Status GpuStream::Wait() {
  ++counts.waits;
  return ToStatus(cudaDeviceSynchronize());
}

std::unique_ptr<TestStream> TestStream::Create() { return std::make_unique<GpuStream>(); }

}  // namespace regraft::cuda
