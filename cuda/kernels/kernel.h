#ifndef REGRAFT_CUDA_KERNELS_KERNEL_H_
#define REGRAFT_CUDA_KERNELS_KERNEL_H_

#include <variant>

#include "regraft/cuda/kernels/copy_kernels.h"
#include "regraft/cuda/kernels/lookup_kernels.h"
#include "regraft/cuda/kernels/offset_kernels.h"

namespace regraft::cuda {

// Any kernel with its arguments. Kernels trust their offsets, which are checked on the host before
// upload, and check every id.
using Kernel = std::variant<PoolKernel, GatherKernel, CopyKernel, PadKernel, Scan, RowSumsKernel>;

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_KERNEL_H_
