#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "regraft/cuda/testing/host_launcher.h"
#include "regraft/cuda/testing/kernel_test.h"

namespace regraft::cuda {
namespace {

// Does all its work at once.
class HostStream final : public TestStream {
 public:
  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    Buffer buffer(new std::byte[bytes], std::default_delete<std::byte[]>());
    std::memset(buffer.get(), 0xFF, bytes);  // NaN in every floating-point format.
    return buffer;
  }

  absl::Status Upload(void* to, int64_t /*bytes*/,
                      absl::FunctionRef<void(std::byte*)> fill) override {
    ++counts.uploads;
    fill(static_cast<std::byte*>(to));
    return absl::OkStatus();
  }

  absl::Status Launch(const Kernel& kernel) override {
    ++counts.launches;
    return LaunchOnHost(kernel, *this);
  }

  absl::Status Download(const void* from, int64_t bytes, void* to) override {
    std::memcpy(to, from, bytes);
    return Wait();
  }

  absl::Status Wait() override {
    ++counts.waits;
    return absl::OkStatus();
  }

  void* native_handle() const override { return nullptr; }
};

}  // namespace

std::unique_ptr<TestStream> TestStream::Create() { return std::make_unique<HostStream>(); }

}  // namespace regraft::cuda
