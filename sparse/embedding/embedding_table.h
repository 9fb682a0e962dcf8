#ifndef REGRAFT_SPARSE_EMBEDDING_EMBEDDING_TABLE_H_
#define REGRAFT_SPARSE_EMBEDDING_EMBEDDING_TABLE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/kernels/row_format.h"  // IWYU pragma: export

namespace regraft {

struct TableView;

// The rows of one embedding table, in any row format. Immutable; copies share the rows.
//
// A table also shares its rows with the tensor it was made from, which must not change afterwards.
// It never writes to them, so they may be a read-only mapping of a file.
class EmbeddingTable {
 public:
  // `weights` is [rows, dim] of float32, float16 or bfloat16. It is copied only if the elements of
  // a row are not adjacent.
  static absl::StatusOr<EmbeddingTable> FromWeights(at::Tensor weights);

  // `bytes` is uint8 [rows, row bytes], in one of the integer formats. Rows may end in padding.
  static absl::StatusOr<EmbeddingTable> FromQuantized(at::Tensor bytes, RowFormat format,
                                                      int64_t dim,
                                                      RowLayout layout = RowLayout::kFused);

  // A table whose rows a RowStore holds under `key`, with no padding. Its data() is on the meta
  // device, and it can only be looked up: the four functions that make other tables and tensors
  // fail, or give an undefined tensor.
  static absl::StatusOr<EmbeddingTable> Remote(std::string key, int64_t rows, int64_t dim,
                                               RowFormat format,
                                               RowLayout layout = RowLayout::kFused);

  // Empty unless the table is remote.
  const std::string& store_key() const { return store_key_; }

  int64_t rows() const { return data_.size(0); }
  int64_t dim() const { return dim_; }
  RowFormat format() const { return format_; }
  // Always kFused for the floating-point formats.
  RowLayout layout() const { return layout_; }
  // What FromWeights or FromQuantized would take to make this table. It need not be contiguous.
  const at::Tensor& data() const { return data_; }

  // Whether the id -1 means a pruned row, as in torchrec.quant, whatever the BadIdPolicy. Such a
  // row is zeros, and counts in a mean. This holds for the table-batched layout, and for all tables
  // that are made from one for which it holds.
  bool takes_pruned_ids() const { return takes_pruned_ids_; }
  // The same rows, in a table for which it holds.
  EmbeddingTable WithPrunedIds() const;

  // This table if it is in `format` already, and otherwise a copy in the fused layout, quantized
  // exactly as FBGEMM would. Fails on a row that `format` cannot hold.
  absl::StatusOr<EmbeddingTable> ConvertTo(RowFormat format) const;

  // A new float32 tensor of [rows, dim].
  at::Tensor Dequantize() const;

  // Rows [begin, end), not copied.
  absl::StatusOr<EmbeddingTable> Slice(int64_t begin, int64_t end) const;

  // A copy in private memory, on transparent huge pages where the system grants them. Lookups in
  // a large table then miss the TLB less, and never wait for a disk.
  absl::StatusOr<EmbeddingTable> MakeResident() const;

 private:
  friend TableView RowsOf(const EmbeddingTable& table);

  EmbeddingTable(at::Tensor data, RowFormat format, RowLayout layout, int64_t dim,
                 bool takes_pruned_ids = false)
      : data_(std::move(data)),
        format_(format),
        layout_(layout),
        takes_pruned_ids_(takes_pruned_ids || layout == RowLayout::kTableBatched),
        dim_(dim) {}

  absl::Status CheckLocal() const;

  at::Tensor data_;
  RowFormat format_;
  RowLayout layout_;
  bool takes_pruned_ids_;
  int64_t dim_;
  std::string store_key_;
  std::shared_ptr<std::atomic<int64_t>> forgiven_ids_ = std::make_shared<std::atomic<int64_t>>();
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_EMBEDDING_TABLE_H_
