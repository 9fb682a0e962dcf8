#ifndef REGRAFT_CUDA_OPERATORS_H_
#define REGRAFT_CUDA_OPERATORS_H_

#include "c10/core/DispatchKey.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// Registers the kernels of the jagged operators under `key`, for good. Linking this does it for
// CUDA.
//
// Any operand may be on the host, and all results are on the device. Operands that say how to move
// data (lengths, offsets, permutations) are checked on the host, so each one that is on the device
// costs a wait.
void RegisterOperators(c10::DispatchKey key, Launcher launcher);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_OPERATORS_H_
