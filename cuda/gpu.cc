#include "regraft/cuda/gpu.h"

#include <cuda_runtime_api.h>

#include <cstddef>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/cuda/cuda_status.h"
#include "regraft/cuda/kernels/enqueue.h"

namespace regraft::cuda {
namespace {

constexpr int kOldestArchitecture = 8;

}  // namespace

absl::Status CheckGpu(int index) {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    return absl::FailedPreconditionError(absl::StrCat(
        "no GPU was found (",
        driver == 0 ? "NVIDIA's driver is not installed" : cudaGetErrorString(error), ")"));
  }
  if (index < 0) {
    ABSL_RETURN_IF_ERROR(ToStatus(cudaGetDevice(&index)));
  }
  if (index >= count) {
    return absl::FailedPreconditionError(
        absl::StrCat("there is no GPU ", index, ", since only ", count, " are visible"));
  }
  int major = 0;
  ABSL_RETURN_IF_ERROR(
      ToStatus(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index)));
  if (major < kOldestArchitecture) {
    return absl::FailedPreconditionError(absl::StrCat("GPU ", index, " has compute capability ",
                                                      major, ".x, and the kernels need ",
                                                      kOldestArchitecture, ".0 or later"));
  }
  return absl::OkStatus();
}

absl::Status LaunchOnGpu(const Kernel& kernel, Stream& stream) {
  size_t bytes = 0;
  ABSL_RETURN_IF_ERROR(ToStatus(GetScratchBytes(kernel, &bytes)));
  Buffer scratch;
  if (bytes > 0) {
    ABSL_ASSIGN_OR_RETURN(scratch, stream.Allocate(bytes));
  }
  return ToStatus(
      Enqueue(kernel, scratch.get(), bytes, static_cast<cudaStream_t>(stream.native_handle())));
}

}  // namespace regraft::cuda
