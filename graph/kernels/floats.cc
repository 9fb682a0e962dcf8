#include "regraft/graph/kernels/floats.h"

#include <sys/mman.h>

#include <new>

namespace regraft::kernels {

std::shared_ptr<float[]> AllocateFloats(int64_t count) {
  constexpr size_t kHugePage = 2 << 20;
  constexpr std::align_val_t kCacheLine{64};
  const size_t bytes = count * sizeof(float);
  if (bytes < kHugePage / 4) {
    return {new (kCacheLine) float[count], [](float* all) { operator delete[](all, kCacheLine); }};
  }
  // Mapped, so that freeing it returns it to the system. The spare page is for the alignment.
  const size_t used = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  const size_t mapped = used + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) throw std::bad_alloc();
  void* start = base;
  size_t room = mapped;
  std::align(kHugePage, used, start, room);
  madvise(start, used, MADV_HUGEPAGE);
  return {static_cast<float*>(start), [=](float*) { munmap(base, mapped); }};
}

}  // namespace regraft::kernels
