#ifndef REGRAFT_CUDA_STAGING_H_
#define REGRAFT_CUDA_STAGING_H_

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/cuda/kernels/operands.h"
#include "regraft/cuda/stream.h"

namespace regraft::cuda {

// Sends all the host arrays that a launch reads to the device, in one copy.
//
//   Staging staging;
//   staging.Add(offsets, &kernel.offsets);
//   ABSL_ASSIGN_OR_RETURN(const Buffer staged, staging.Upload(stream));
class Staging {
 public:
  // Upload will point `*on_device` at the copy of `array`. It sets all such pointers before it
  // reads any array, so one may lie within another array.
  template <typename Range, typename T>
  void Add(const Range& array, T** on_device) {
    const auto point = [](void* pointer, std::byte* address) {
      *static_cast<T**>(pointer) = static_cast<T*>(static_cast<void*>(address));
    };
    Add({.source = std::data(array),
         .bytes = static_cast<int64_t>(std::size(array) * sizeof(*std::data(array))),
         .pointer = on_device,
         .point = point});
  }

  // The same for a record of no errors.
  void AddErrorRecord(ErrorRecord** on_device);

  // Does not wait, and has finished with the arrays when it returns.
  absl::StatusOr<Buffer> Upload(Stream& stream) const;

 private:
  struct Piece {
    const void* source;
    int64_t bytes;
    void* pointer;
    void (*point)(void* pointer, std::byte* address);
    int64_t offset = 0;
  };

  void Add(Piece piece);

  std::vector<Piece> pieces_;
  int64_t bytes_ = 0;
};

// Waits for the stream, and gives the first place that was reported to `record`.
absl::StatusOr<std::optional<int64_t>> ReadErrorRecord(const ErrorRecord* record, Stream& stream);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_STAGING_H_
