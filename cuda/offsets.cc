#include "regraft/cuda/offsets.h"

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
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

absl::Status CheckPositions(absl::Span<const int64_t> offsets, int64_t num_weights) {
  if (offsets.empty() || offsets.front() != 0) {
    return absl::InvalidArgumentError("offsets must start at 0");
  }
  for (size_t bag = 0; bag + 1 < offsets.size(); ++bag) {
    if (offsets[bag + 1] < offsets[bag]) {
      return absl::InvalidArgumentError(
          absl::StrCat("offsets never fall, but go from ", offsets[bag], " to ", offsets[bag + 1]));
    }
    if (const int64_t length = offsets[bag + 1] - offsets[bag]; length > num_weights) {
      return absl::InvalidArgumentError(absl::StrCat(
          "bag ", bag, " has ", length, " ids, but there are position weights for only ",
          num_weights, "; truncate it to that length"));
    }
  }
  return absl::OkStatus();
}

absl::Status WeighPositions(absl::Span<const int64_t> offsets, const float* by_position, float* out,
                            Stream& stream) {
  PositionWeightsKernel kernel{.threads = offsets.back(),
                               .num_bags = std::ssize(offsets) - 1,
                               .by_position = by_position,
                               .out = out};
  Staging staging;
  staging.Add(offsets, &kernel.offsets);
  ABSL_ASSIGN_OR_RETURN(const Buffer staged, staging.Upload(stream));
  return stream.Launch(kernel);
}

}  // namespace regraft::cuda
