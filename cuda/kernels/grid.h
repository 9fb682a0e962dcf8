// How work is spread over a grid.
//
// A kernel is a struct of its arguments, with a count of `threads` and an `operator()(thread)`.
// Threads share no memory and never wait for one another, so a loop on the host runs one
// faithfully.

#ifndef REGRAFT_CUDA_KERNELS_GRID_H_
#define REGRAFT_CUDA_KERNELS_GRID_H_

#include <cstdint>

#include "regraft/cuda/kernels/portable.h"

namespace regraft::cuda {

inline constexpr int kThreadsPerWarp = 32;
inline constexpr int kThreadsPerBlock = 256;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

constexpr int64_t BlocksFor(int64_t threads) { return CeilDiv(threads, kThreadsPerBlock); }

template <typename Body>
REGRAFT_DEVICE void RunThread(const Body& body, uint32_t block, uint32_t thread_in_block) {
  const int64_t thread = int64_t{block} * kThreadsPerBlock + thread_in_block;
  if (thread < body.threads) body(thread);
}

// The last of `count` items to start at or before `value`. Starts never fall, and the first is 0.
template <typename StartOf>
REGRAFT_DEVICE int64_t FindOwner(int64_t count, int64_t value, StartOf start_of) {
  int64_t first = 0;
  while (count > 1) {
    const int64_t half = count / 2;
    if (start_of(first + half) <= value) first += half;
    count -= half;
  }
  return first;
}

// The same for jobs of unequal sizes that share a launch, each from its `first_thread`.
template <typename Job>
REGRAFT_DEVICE int64_t FindJob(const Job* jobs, int64_t count, int64_t thread) {
  return FindOwner(count, thread, [&](int64_t i) { return Load<int64_t>(&jobs[i].first_thread); });
}

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_GRID_H_
