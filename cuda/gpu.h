// The back end's only use of CUDA's runtime. Where there is no nvcc, both functions say so.

#ifndef REGRAFT_CUDA_GPU_H_
#define REGRAFT_CUDA_GPU_H_

#include "absl/status/status.h"
#include "regraft/cuda/kernels/kernel.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// An error that says what is missing, unless the kernels can run on GPU number `index`,
// or on the current one if that is negative.
absl::Status CheckGpu(int index);

// The Launcher for a stream of the current GPU.
absl::Status LaunchOnGpu(const Kernel& kernel, Stream& stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_GPU_H_
