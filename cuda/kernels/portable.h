// All that differs between a kernel compiled for the GPU and the same source compiled for the host.

#ifndef REGRAFT_CUDA_KERNELS_PORTABLE_H_
#define REGRAFT_CUDA_KERNELS_PORTABLE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define REGRAFT_DEVICE __device__ __forceinline__
#define REGRAFT_UNROLL _Pragma("unroll")
#define REGRAFT_NO_UNROLL _Pragma("unroll 1")
#else
#include <algorithm>
#include <cstdlib>
#define REGRAFT_DEVICE inline
#define REGRAFT_UNROLL
#define REGRAFT_NO_UNROLL
#endif

namespace regraft::cuda {

// The most that one instruction loads or stores.
inline constexpr int kVectorBytes = 16;

// std::array, whose members device code may not call.
template <typename T, int kSize>
struct Array {
  REGRAFT_DEVICE T& operator[](int i) { return elements[i]; }
  REGRAFT_DEVICE const T& operator[](int i) const { return elements[i]; }

  T elements[kSize];
};

template <typename To, typename From>
REGRAFT_DEVICE To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// Load and Store are one instruction each, so the address must be a multiple of T's size. No kernel
// loads what it also stores.
#ifdef __CUDACC__

template <typename T>
REGRAFT_DEVICE auto MachineWord() {
  if constexpr (sizeof(T) == 16) return uint4();
  if constexpr (sizeof(T) == 8) return uint64_t();
  if constexpr (sizeof(T) == 4) return uint32_t();
  if constexpr (sizeof(T) == 2) return uint16_t();
  if constexpr (sizeof(T) == 1) return uint8_t();
}

template <typename T>
REGRAFT_DEVICE T Load(const void* from) {
  return BitCast<T>(__ldg(static_cast<const decltype(MachineWord<T>())*>(from)));
}

template <typename T>
REGRAFT_DEVICE void Store(const T& value, void* to) {
  using Word = decltype(MachineWord<T>());
  __stwb(static_cast<Word*>(to), BitCast<Word>(value));
}

REGRAFT_DEVICE void AtomicMin(uint64_t* word, uint64_t value) {
  atomicMin(reinterpret_cast<unsigned long long*>(word), value);
}

REGRAFT_DEVICE float HalfToFloat(uint16_t bits) { return __half2float(__ushort_as_half(bits)); }

#else

// The host would forgive what a GPU does not.
inline void FaultIfMisaligned(const void* address, size_t size) {
  if (reinterpret_cast<uintptr_t>(address) % size != 0) std::abort();
}

template <typename T>
T Load(const void* from) {
  FaultIfMisaligned(from, sizeof(T));
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void Store(const T& value, void* to) {
  FaultIfMisaligned(to, sizeof(T));
  std::memcpy(to, &value, sizeof(T));
}

// The host runs one thread at a time.
inline void AtomicMin(uint64_t* word, uint64_t value) { *word = std::min(*word, value); }

inline float HalfToFloat(uint16_t bits) { return BitCast<_Float16>(bits); }

#endif

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_KERNELS_PORTABLE_H_
