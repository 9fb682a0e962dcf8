#include "regraft/sparse/kernels/row_format.h"

#include <array>
#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace regraft {
namespace {

// In the order of RowFormat.
constexpr std::array<std::string_view, 6> kNames = {"fp32", "fp16", "bf16", "int8", "int4", "int2"};

}  // namespace

std::string_view RowFormatName(RowFormat format) { return kNames[static_cast<size_t>(format)]; }

absl::StatusOr<RowFormat> ParseRowFormat(std::string_view name) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<RowFormat>(i);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown row format '", name, "'; use one of ", absl::StrJoin(kNames, ", ")));
}

}  // namespace regraft
