#ifndef REGRAFT_SPARSE_KERNELS_ROW_CONVERSION_H_
#define REGRAFT_SPARSE_KERNELS_ROW_CONVERSION_H_

// Converts rows between formats. Rows do not affect one another, so a table of any size can be
// converted a chunk at a time.

#include <cstdint>

#include "absl/status/status.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

// Writes `encoding.row_bytes()` bytes for `encoding.dim` values. Quantized rows are bit for bit
// those of FBGEMM's FloatToFused8BitRowwiseQuantized (fused int8) and
// FloatToFusedNBitRowwiseQuantizedSBHalf (the rest).
//
// Fails where FBGEMM would write a row that decodes to something else altogether: quantizing a
// value that is not finite, or a value, scale or bias too large for the type that stores it.
absl::Status EncodeRow(const float* values, const RowEncoding& encoding, uint8_t* row);

// Writes `encoding.dim` values.
void DecodeRow(const uint8_t* row, const RowEncoding& encoding, float* values);

// Re-encodes every row of `source` into `out`, without padding. `encoding` has the source's dim.
// Errors number the rows from `first_row`, for a source that is a chunk of a larger table.
absl::Status ConvertRows(const TableView& source, const RowEncoding& encoding, uint8_t* out,
                         int64_t first_row = 0);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_ROW_CONVERSION_H_
