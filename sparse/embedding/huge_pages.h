#ifndef REGRAFT_SPARSE_EMBEDDING_HUGE_PAGES_H_
#define REGRAFT_SPARSE_EMBEDDING_HUGE_PAGES_H_

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"

namespace regraft {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// At least `bytes` of private memory, in whole, aligned huge pages. Where transparent huge pages
// are off or used up, the system backs it with ordinary ones.
absl::StatusOr<std::shared_ptr<void>> AllocateHugePages(size_t bytes);

// Zeros, on huge pages if there are enough to fill a few.
absl::StatusOr<std::shared_ptr<void>> AllocateZeros(size_t bytes);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_HUGE_PAGES_H_
