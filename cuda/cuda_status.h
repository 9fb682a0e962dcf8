#ifndef REGRAFT_CUDA_CUDA_STATUS_H_
#define REGRAFT_CUDA_CUDA_STATUS_H_

#include <cuda_runtime_api.h>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace regraft::cuda {

inline absl::Status ToStatus(cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("CUDA failed: ", cudaGetErrorString(error)));
}

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_CUDA_STATUS_H_
