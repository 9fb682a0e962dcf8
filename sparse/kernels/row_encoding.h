#ifndef REGRAFT_SPARSE_KERNELS_ROW_ENCODING_H_
#define REGRAFT_SPARSE_KERNELS_ROW_ENCODING_H_

#include <atomic>
#include <cstdint>

#include "regraft/sparse/kernels/row_format.h"

namespace regraft {

constexpr int BitsPerElement(RowFormat format) {
  switch (format) {
    case RowFormat::kFp32:
      return 32;
    case RowFormat::kFp16:
    case RowFormat::kBf16:
      return 16;
    case RowFormat::kInt8:
      return 8;
    case RowFormat::kInt4:
      return 4;
    case RowFormat::kInt2:
      return 2;
  }
  return 0;
}

// Says where everything is within one row. Nothing in a row need be aligned.
struct RowEncoding {
  // Far above any real table, and low enough that no size in a row overflows.
  static constexpr int64_t kMaxDim = int64_t{1} << 28;

  RowFormat format = RowFormat::kFp32;
  RowLayout layout = RowLayout::kFused;  // Means nothing for the floating-point formats.
  int64_t dim = 0;

  bool operator==(const RowEncoding&) const = default;

  constexpr bool has_fp32_scale() const {
    return format == RowFormat::kInt8 && layout == RowLayout::kFused;
  }

  constexpr int64_t element_bytes() const { return (dim * BitsPerElement(format) + 7) / 8; }
  constexpr int64_t scale_bias_bytes() const {
    if (!IsQuantized(format)) return 0;
    return has_fp32_scale() ? 8 : 4;
  }
  // Without padding.
  constexpr int64_t row_bytes() const { return element_bytes() + scale_bias_bytes(); }

  constexpr int64_t elements_offset() const {
    return layout == RowLayout::kFused ? 0 : scale_bias_bytes();
  }
  constexpr int64_t scale_bias_offset() const {
    return layout == RowLayout::kFused ? element_bytes() : 0;
  }
};

// Rows that somebody else owns. The last one needs no padding after it.
struct TableView {
  const uint8_t* data = nullptr;
  int64_t rows = 0;
  int64_t row_stride = 0;  // In bytes.
  RowEncoding encoding;
  int64_t row_bytes = encoding.row_bytes();  // Kept for the kernels' inner loops; leave it unset.
  bool pruned_ids = false;                   // As LookupRequest's, for this table alone.
  // Unless null, it gains the bad ids that a policy lets through on the CPU.
  std::atomic<int64_t>* forgiven_ids = nullptr;

  constexpr const uint8_t* row(int64_t index) const { return data + index * row_stride; }
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KERNELS_ROW_ENCODING_H_
