#include "regraft/cuda/offsets.h"

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/cuda/kernels/offset_kernels.h"
#include "regraft/cuda/staging.h"

namespace regraft::cuda {

absl::Status RunningSums(Integers terms, int64_t rows, int64_t columns, Sums sums, void* out,
                         Stream& stream) {
  Scan scan{.terms = terms, .count = rows * columns};
  ABSL_ASSIGN_OR_RETURN(const Buffer scanned, stream.Allocate((scan.count + 1) * sizeof(uint64_t)));
  scan.sums = reinterpret_cast<uint64_t*>(scanned.get());
  ABSL_RETURN_IF_ERROR(stream.Launch(scan));

  RowSumsKernel kernel{.threads = rows * (columns + 1),
                       .sums = scan.sums,
                       .columns = columns,
                       .first = sums == Sums::kInclusive ? 1 : 0,
                       .kept = sums == Sums::kComplete ? columns + 1 : columns,
                       .out = out,
                       .is_int64 = terms.is_int64};
  Staging staging;
  staging.AddErrorRecord(&kernel.errors);
  ABSL_ASSIGN_OR_RETURN(const Buffer staged, staging.Upload(stream));
  ABSL_RETURN_IF_ERROR(stream.Launch(kernel));
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> place, ReadErrorRecord(kernel.errors, stream));
  if (!place) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the sum of the first ", *place % (columns + 1),
                                                 " terms overflows ",
                                                 terms.is_int64 ? "int64" : "int32"));
}

}  // namespace regraft::cuda
