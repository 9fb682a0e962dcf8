#ifndef REGRAFT_SPARSE_EMBEDDING_PACKED_TABLES_H_
#define REGRAFT_SPARSE_EMBEDDING_PACKED_TABLES_H_

#include <cstdint>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/embedding_table.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {

// Finds the tables in the one buffer that FBGEMM's table-batched inference operator
// (int_nbit_split_embedding_codegen_lookup_function) packs them into. Gives one table per feature,
// each a view of `weights`; features that share a table get equal views. As in that operator, all
// of them take pruned ids.
//
//   weights          uint8 [bytes]
//   weights_offsets  [features]      where each feature's table starts
//   weights_tys      [features]      its FBGEMM SparseType
//   d_offsets        [features + 1]  running sum of the dims
//   rows_per_table   [features]      or undefined
//   row_alignment                    rows are padded to a multiple of this many bytes
//
// Without `rows_per_table` a table has as many rows as fit before the next, which may count the
// padding between them as rows.
absl::StatusOr<std::vector<EmbeddingTable>> UnpackTables(
    const at::Tensor& weights, const at::Tensor& weights_offsets, const at::Tensor& weights_tys,
    const at::Tensor& d_offsets, const at::Tensor& rows_per_table, int64_t row_alignment);

// The same as plain views, which are cheap enough to make on every call. Valid while `weights` is.
absl::StatusOr<std::vector<TableView>> ViewPackedTables(
    const at::Tensor& weights, const at::Tensor& weights_offsets, const at::Tensor& weights_tys,
    const at::Tensor& d_offsets, const at::Tensor& rows_per_table, int64_t row_alignment);

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_PACKED_TABLES_H_
