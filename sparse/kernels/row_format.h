#ifndef REGRAFT_SPARSE_KERNELS_ROW_FORMAT_H_
#define REGRAFT_SPARSE_KERNELS_ROW_FORMAT_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace regraft {

// The type of a table's elements. The integer formats are quantized row by row: an element is
// `code * scale + bias`, and codes narrower than a byte fill its low bits first.
enum class RowFormat : uint8_t { kFp32, kFp16, kBf16, kInt8, kInt4, kInt2 };

// Where a quantized row keeps its scale and bias. Both layouts are FBGEMM's.
enum class RowLayout : uint8_t {
  kFused,         // Codes, scale, bias. The last two are fp32 for int8, and otherwise fp16.
  kTableBatched,  // fp16 scale, fp16 bias, codes.
};

constexpr bool IsQuantized(RowFormat format) {
  return format == RowFormat::kInt8 || format == RowFormat::kInt4 || format == RowFormat::kInt2;
}

// "fp32", "fp16", "bf16", "int8", "int4" or "int2".
std::string_view RowFormatName(RowFormat format);
absl::StatusOr<RowFormat> ParseRowFormat(std::string_view name);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_ROW_FORMAT_H_
