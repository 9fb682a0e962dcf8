#ifndef REGRAFT_CUDA_STREAM_H_
#define REGRAFT_CUDA_STREAM_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/cuda/kernels/kernel.h"

namespace regraft::cuda {

// Device memory, aligned for the widest load. It may be dropped as soon as the last work that uses
// it has been queued on the stream that allocated it.
using Buffer = std::shared_ptr<std::byte>;

// A device's memory, and a queue of work that runs in order. The back end reaches a device through
// nothing else, so all of it also runs on the host. Only Download and Wait wait.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;

  // Has `fill` write `bytes` of host memory now, and queues their copy to `to`.
  virtual absl::Status Upload(void* to, int64_t bytes,
                              absl::FunctionRef<void(std::byte*)> fill) = 0;

  virtual absl::Status Launch(const Kernel& kernel) = 0;

  virtual absl::Status Download(const void* from, int64_t bytes, void* to) = 0;
  virtual absl::Status Wait() = 0;

  // The cudaStream_t, on a GPU.
  virtual void* native_handle() const = 0;
};

// What a stream runs its kernels with: LaunchOnGpu, or in tests LaunchOnHost.
using Launcher = absl::Status (*)(const Kernel& kernel, Stream& stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_STREAM_H_
