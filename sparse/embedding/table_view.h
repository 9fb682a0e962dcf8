#ifndef REGRAFT_SPARSE_EMBEDDING_TABLE_VIEW_H_
#define REGRAFT_SPARSE_EMBEDDING_TABLE_VIEW_H_

#include <cstdint>

#include "ATen/core/Tensor.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

// An EmbeddingTable's `data()` as the kernels take it. Valid while the tensor lives.
inline TableView ViewRows(const at::Tensor& data, const RowEncoding& encoding) {
  return {.data = static_cast<const uint8_t*>(data.const_data_ptr()),
          .rows = data.size(0),
          .row_stride = data.stride(0) * data.element_size(),
          .encoding = encoding};
}

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_TABLE_VIEW_H_
