#ifndef REGRAFT_CUDA_KERNELS_ENQUEUE_H_
#define REGRAFT_CUDA_KERNELS_ENQUEUE_H_

#include <cuda_runtime_api.h>

#include <cstddef>

#include "regraft/cuda/kernels/kernel.h"

namespace regraft::cuda {

// The device memory that Enqueue needs besides the kernel's operands.
cudaError_t GetScratchBytes(const Kernel& kernel, size_t* bytes);

// Queues `kernel` on a stream of the current device, and does not wait.
cudaError_t Enqueue(const Kernel& kernel, void* scratch, size_t scratch_bytes, cudaStream_t stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_ENQUEUE_H_
