#include "regraft/cuda/torch_stream.h"

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ATen/core/Tensor.h"
#include "ATen/ops/empty.h"
#include "ATen/ops/from_blob.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c10/core/StreamGuard.h"
#include "c10/core/impl/VirtualGuardImpl.h"

namespace regraft::cuda {
namespace {

c10::Stream CurrentStream(at::Device device) {
  const c10::impl::VirtualGuardImpl backend(device.type());
  return backend.getStream(device.has_index() ? device : backend.getDevice());
}

at::Tensor ViewBytes(const void* data, int64_t bytes, at::Device device) {
  return at::for_blob(const_cast<void*>(data), bytes)
      .options(at::device(device).dtype(at::kByte))
      .target_device(device)
      .make_tensor();
}

}  // namespace

TorchStream::TorchStream(at::Device device, Launcher launcher)
    : stream_(CurrentStream(device)), launcher_(launcher) {}

at::Tensor TorchStream::NewTensor(at::IntArrayRef sizes, at::ScalarType dtype) const {
  const c10::StreamGuard guard(stream_);
  return at::empty(sizes, at::device(device()).dtype(dtype));
}

absl::StatusOr<Buffer> TorchStream::Allocate(int64_t bytes) {
  const auto tensor = std::make_shared<at::Tensor>(NewTensor(bytes, at::kByte));
  return Buffer(tensor, static_cast<std::byte*>(tensor->mutable_data_ptr()));
}

absl::Status TorchStream::Upload(void* to, int64_t bytes,
                                 absl::FunctionRef<void(std::byte*)> fill) {
  if (bytes == 0) return absl::OkStatus();
  const c10::StreamGuard guard(stream_);
  // Only a copy from pinned memory never waits. libtorch holds that memory until the copy is done.
  const at::Tensor pinned =
      at::empty(bytes, at::dtype(at::kByte).pinned_memory(device().is_cuda()));
  fill(static_cast<std::byte*>(pinned.mutable_data_ptr()));
  ViewBytes(to, bytes, device()).copy_(pinned, /*non_blocking=*/true);
  return absl::OkStatus();
}

absl::Status TorchStream::Launch(const Kernel& kernel) {
  const c10::StreamGuard guard(stream_);
  return launcher_(kernel, *this);
}

absl::Status TorchStream::Download(const void* from, int64_t bytes, void* to) {
  const c10::StreamGuard guard(stream_);
  ViewBytes(to, bytes, at::kCPU).copy_(ViewBytes(from, bytes, device()));
  return absl::OkStatus();
}

absl::Status TorchStream::Wait() {
  stream_.synchronize();
  return absl::OkStatus();
}

}  // namespace regraft::cuda
