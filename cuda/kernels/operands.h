#ifndef REGRAFT_CUDA_KERNELS_OPERANDS_H_
#define REGRAFT_CUDA_KERNELS_OPERANDS_H_

#include <cstdint>
#include <type_traits>

#include "regraft/cuda/kernels/portable.h"

namespace regraft::cuda {

// An array of int32 or int64. All threads take the same branch, which spares a kernel per type.
struct Integers {
  REGRAFT_DEVICE int64_t operator[](int64_t i) const {
    return is_int64 ? Load<int64_t>(static_cast<const int64_t*>(data) + i)
                    : Load<int32_t>(static_cast<const int32_t*>(data) + i);
  }

  // `count` integers from `first`, and then zeros. No load waits for the one before.
  template <int kSize>
  REGRAFT_DEVICE Array<int64_t, kSize> LoadRun(int64_t first, int count) const {
    const auto load = [&](const auto* integers) {
      Array<int64_t, kSize> run;
      REGRAFT_UNROLL
      for (int i = 0; i < kSize; ++i) {
        run[i] = i < count ? Load<std::decay_t<decltype(*integers)>>(integers + first + i) : 0;
      }
      return run;
    };
    return is_int64 ? load(static_cast<const int64_t*>(data))
                    : load(static_cast<const int32_t*>(data));
  }

  const void* data = nullptr;
  bool is_int64 = true;
};

// Where a launch first went wrong. One word that only falls needs no lock, and ends the same
// whatever order the threads ran in.
struct ErrorRecord {
  static constexpr uint64_t kNone = ~uint64_t{0};

  REGRAFT_DEVICE void Report(int64_t place) { AtomicMin(&first_place, place); }

  uint64_t first_place = kNone;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_OPERANDS_H_
