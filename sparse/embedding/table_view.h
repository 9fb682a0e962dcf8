#ifndef REGRAFT_SPARSE_EMBEDDING_TABLE_VIEW_H_
#define REGRAFT_SPARSE_EMBEDDING_TABLE_VIEW_H_

#include <cstdint>

#include "ATen/core/Tensor.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

// The dtype of an EmbeddingTable's `data()`, and its number of columns without padding.
inline at::ScalarType StorageType(RowFormat format) {
  if (IsQuantized(format)) return at::kByte;
  if (format == RowFormat::kFp32) return at::kFloat;
  return format == RowFormat::kFp16 ? at::kHalf : at::kBFloat16;
}

inline int64_t StorageColumns(const RowEncoding& encoding) {
  return IsQuantized(encoding.format) ? encoding.row_bytes() : encoding.dim;
}

// An EmbeddingTable's `data()` as the kernels take it. Valid while the tensor lives.
inline TableView ViewRows(const at::Tensor& data, const RowEncoding& encoding) {
  return {.data = data.is_meta() ? nullptr : static_cast<const uint8_t*>(data.const_data_ptr()),
          .rows = data.size(0),
          .row_stride = data.stride(0) * data.element_size(),
          .encoding = encoding};
}

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_TABLE_VIEW_H_
