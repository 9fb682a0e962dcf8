#ifndef REGRAFT_CUDA_TORCH_STREAM_H_
#define REGRAFT_CUDA_TORCH_STREAM_H_

#include <cstddef>
#include <cstdint>

#include "ATen/core/Tensor.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c10/core/Stream.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// The stream that was libtorch's current one on a device when this was made, with memory from
// libtorch's caching allocators. It names nothing of CUDA's, and so compiles with any libtorch.
//
// Like libtorch, it throws when it runs out of memory or the device fails.
class TorchStream final : public Stream {
 public:
  TorchStream(at::Device device, Launcher launcher);

  // Always with an index, on a GPU.
  at::Device device() const { return stream_.device(); }

  // Uninitialised and contiguous.
  at::Tensor NewTensor(at::IntArrayRef sizes, at::ScalarType dtype) const;

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override;
  absl::Status Upload(void* to, int64_t bytes, absl::FunctionRef<void(std::byte*)> fill) override;
  absl::Status Launch(const Kernel& kernel) override;
  absl::Status Download(const void* from, int64_t bytes, void* to) override;
  absl::Status Wait() override;
  void* native_handle() const override { return stream_.native_handle(); }

 private:
  c10::Stream stream_;
  Launcher launcher_;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_TORCH_STREAM_H_
