// Tests that run on whichever device their program links: the host, or a GPU.

#ifndef REGRAFT_CUDA_TESTING_KERNEL_TEST_H_
#define REGRAFT_CUDA_TESTING_KERNEL_TEST_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/log/check.h"
#include "gtest/gtest.h"
#include "regraft/cuda/stream.h"
#include "regraft/sparse/must.h"  // IWYU pragma: export

namespace regraft::cuda {

class TestStream : public Stream {
 public:
  // Defined in host_stream.cc and in gpu_stream.cc.
  static std::unique_ptr<TestStream> Create();

  struct Counts {
    int uploads = 0;
    int launches = 0;
    int waits = 0;
  };
  Counts counts;
};

// An allocation of its own, so that AddressSanitizer sees a step past either end.
template <typename T>
class DeviceArray {
 public:
  DeviceArray(const std::vector<T>& elements, Stream& stream)
      : stream_(&stream), size_(elements.size()), buffer_(Must(stream.Allocate(bytes()))) {
    if (elements.empty()) return;
    const auto fill = [&](std::byte* host) { std::memcpy(host, elements.data(), bytes()); };
    CHECK_OK(stream.Upload(data(), bytes(), fill));
  }

  T* data() const { return reinterpret_cast<T*>(buffer_.get()); }

  std::vector<T> Read() const {
    std::vector<T> elements(size_);
    if (size_ > 0) CHECK_OK(stream_->Download(data(), bytes(), elements.data()));
    return elements;
  }

 private:
  int64_t bytes() const { return size_ * sizeof(T); }

  Stream* stream_;
  size_t size_;
  Buffer buffer_;
};

class KernelTest : public ::testing::Test {
 protected:
  template <typename T>
  DeviceArray<T> OnDevice(const std::vector<T>& elements) {
    return {elements, stream_};
  }

  std::unique_ptr<TestStream> owned_stream_ = TestStream::Create();
  TestStream& stream_ = *owned_stream_;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_TESTING_KERNEL_TEST_H_
