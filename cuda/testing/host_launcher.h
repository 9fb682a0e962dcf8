#ifndef REGRAFT_CUDA_TESTING_HOST_LAUNCHER_H_
#define REGRAFT_CUDA_TESTING_HOST_LAUNCHER_H_

#include "absl/status/status.h"
#include "regraft/cuda/kernels/kernel.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// The Launcher for host memory. It runs every thread of the grid that a GPU would, idle ones too.
absl::Status LaunchOnHost(const Kernel& kernel, Stream& stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_TESTING_HOST_LAUNCHER_H_
