#include "regraft/sparse/embedding/huge_pages.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace regraft {

absl::StatusOr<std::shared_ptr<void>> AllocateHugePages(size_t bytes) {
  const size_t size = (bytes + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  // The extra page is room to align in. What is left of it is never touched, and costs nothing.
  const size_t mapped = size + kHugePageBytes;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot allocate ", bytes, " bytes"));
  }
  void* aligned = base;
  size_t space = mapped;
  std::align(kHugePageBytes, size, aligned, space);
  madvise(aligned, size, MADV_HUGEPAGE);  // Only advice, so a refusal is no error.
  return std::shared_ptr<void>(aligned, [base, mapped](void*) { munmap(base, mapped); });
}

absl::StatusOr<std::shared_ptr<void>> AllocateZeros(size_t bytes) {
  if (bytes >= 2 * kHugePageBytes) return AllocateHugePages(bytes);
  if (void* zeros = std::calloc(bytes + 1, 1)) return std::shared_ptr<void>(zeros, std::free);
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
}

}  // namespace regraft
