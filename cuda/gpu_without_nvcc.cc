#include "absl/status/status.h"
#include "regraft/cuda/gpu.h"

namespace regraft::cuda {

absl::Status CheckGpu(int /*index*/) {
  return absl::FailedPreconditionError("this program was built without nvcc (" REGRAFT_WHY_NO_NVCC
                                       "; build it with that of CUDA 13)");
}

absl::Status LaunchOnGpu(const Kernel& /*kernel*/, Stream& /*stream*/) { return CheckGpu(0); }

}  // namespace regraft::cuda
