#ifndef REGRAFT_CUDA_TESTING_GPU_STREAM_H_
#define REGRAFT_CUDA_TESTING_GPU_STREAM_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/cuda/testing/kernel_test.h"

namespace regraft::cuda {

// The first GPU's default stream, without libtorch.
class GpuStream : public TestStream {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;
  absl::Status Upload(void* to, int64_t bytes, absl::FunctionRef<void(std::byte*)> fill) override;
  absl::Status Launch(const Kernel& kernel) override;
  absl::Status Download(const void* from, int64_t bytes, void* to) override;
  absl::Status Wait() override;
  void* native_handle() const override { return nullptr; }
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_TESTING_GPU_STREAM_H_
