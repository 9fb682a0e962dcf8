#include "regraft/sparse/embedding/packed_tables.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft {
namespace {

constexpr int64_t kMaxRowAlignment = 1 << 20;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::StatusOr<std::vector<int64_t>> ReadIntegers(const at::Tensor& tensor, std::string_view name,
                                                  int64_t count) {
  if (!IsHostTensor(tensor) || tensor.dim() != 1 || tensor.numel() != count ||
      !(IsIndexType(tensor.scalar_type()) || tensor.scalar_type() == at::kByte)) {
    return Invalid(name, " must be ", count, " integers on the CPU; got ", DescribeTensor(tensor));
  }
  const at::Tensor contiguous = tensor.contiguous();
  const auto widen = [](auto span) { return std::vector<int64_t>(span.begin(), span.end()); };
  return tensor.scalar_type() == at::kByte ? widen(Elements<uint8_t>(contiguous))
                                           : VisitIndices(contiguous, widen);
}

absl::StatusOr<RowEncoding> ReadEncoding(int64_t sparse_type, int64_t dim) {
  using enum RowFormat;
  constexpr RowFormat kBySparseType[] = {kFp32, kFp16, kInt8, kInt4, kInt2, kBf16};
  if (sparse_type < 0 || sparse_type >= std::ssize(kBySparseType)) {
    return absl::UnimplementedError(
        absl::StrCat("weights_tys has SparseType ", sparse_type, sparse_type == 6 ? " (FP8)" : "",
                     ", which is not supported; use FP32, FP16, BF16, INT8, INT4 or INT2"));
  }
  const RowFormat format = kBySparseType[sparse_type];
  if (dim < 1 || dim > RowEncoding::kMaxDim || dim * BitsPerElement(format) % 8 != 0) {
    return Invalid("D_offsets gives a dim of ", dim, ", which no ", RowFormatName(format),
                   " table can have");
  }
  return RowEncoding{format, RowLayout::kTableBatched, dim};
}

// The table at the start of `bytes`.
absl::StatusOr<TableView> ViewTable(absl::Span<const uint8_t> bytes, const RowEncoding& encoding,
                                    std::optional<int64_t> rows, int64_t row_alignment) {
  const int64_t stride = (encoding.row_bytes() + row_alignment - 1) / row_alignment * row_alignment;
  const int64_t room = std::ssize(bytes) / stride;
  if (rows && (*rows < 0 || *rows > room)) {
    return Invalid("rows_per_table gives ", *rows, " rows of ", stride,
                   " bytes, but the weights have room for ", room);
  }
  return TableView{bytes.data(), rows.value_or(room), stride, encoding};
}

// The bytes from each of `starts` to the next higher one, or to the end.
absl::StatusOr<std::vector<absl::Span<const uint8_t>>> Partition(
    absl::Span<const uint8_t> bytes, const std::vector<int64_t>& starts) {
  std::vector<int64_t> sorted = starts;
  std::ranges::sort(sorted);
  if (sorted.front() < 0 || sorted.back() > std::ssize(bytes)) {
    return Invalid("weights_offsets run from ", sorted.front(), " to ", sorted.back(),
                   ", but the weights have ", bytes.size(), " bytes");
  }
  std::vector<absl::Span<const uint8_t>> parts;
  parts.reserve(starts.size());
  for (const int64_t start : starts) {
    const auto next = std::ranges::upper_bound(sorted, start);
    parts.push_back(bytes.subspan(start, (next == sorted.end() ? bytes.size() : *next) - start));
  }
  return parts;
}

absl::StatusOr<EmbeddingTable> ShareRows(const at::Tensor& weights, const TableView& view) {
  const auto [format, layout, dim] = view.encoding;
  const at::Tensor bytes =
      weights.narrow(0, view.data - Elements<uint8_t>(weights).data(), view.rows * view.row_stride)
          .view({view.rows, view.row_stride});
  if (IsQuantized(format)) return EmbeddingTable::FromQuantized(bytes, format, dim, layout);

  const int64_t element_bytes = BitsPerElement(format) / 8;
  if (bytes.storage_offset() % element_bytes != 0 || view.row_stride % element_bytes != 0) {
    return Invalid("weights_offsets and row_alignment must keep ", RowFormatName(format),
                   " rows at multiples of ", element_bytes, " bytes");
  }
  const at::ScalarType half = format == RowFormat::kFp16 ? at::kHalf : at::kBFloat16;
  return EmbeddingTable::FromWeights(
      bytes.view(format == RowFormat::kFp32 ? at::kFloat : half).narrow(1, 0, dim));
}

}  // namespace

absl::StatusOr<std::vector<TableView>> ViewPackedTables(
    const at::Tensor& weights, const at::Tensor& weights_offsets, const at::Tensor& weights_tys,
    const at::Tensor& d_offsets, const at::Tensor& rows_per_table, int64_t row_alignment) {
  if (!IsHostTensor(weights) || weights.dim() != 1 || weights.scalar_type() != at::kByte ||
      !weights.is_contiguous()) {
    return Invalid("packed weights must be contiguous uint8 [bytes] on the CPU; got ",
                   DescribeTensor(weights));
  }
  if (row_alignment < 1 || row_alignment > kMaxRowAlignment) {
    return Invalid("row_alignment must be from 1 to ", kMaxRowAlignment, "; got ", row_alignment);
  }
  const int64_t count = weights_offsets.defined() ? weights_offsets.numel() : 0;
  if (count == 0) return Invalid("weights_offsets must list at least one table");
  ABSL_ASSIGN_OR_RETURN(const auto starts, ReadIntegers(weights_offsets, "weights_offsets", count));
  ABSL_ASSIGN_OR_RETURN(const auto types, ReadIntegers(weights_tys, "weights_tys", count));
  ABSL_ASSIGN_OR_RETURN(const auto columns, ReadIntegers(d_offsets, "D_offsets", count + 1));
  if (columns[0] != 0 || !std::ranges::is_sorted(columns)) {
    return Invalid("D_offsets must rise from 0");
  }
  std::vector<int64_t> rows;
  if (rows_per_table.defined()) {
    ABSL_ASSIGN_OR_RETURN(rows, ReadIntegers(rows_per_table, "rows_per_table", count));
  }
  ABSL_ASSIGN_OR_RETURN(const auto parts, Partition(Elements<uint8_t>(weights), starts));

  std::vector<TableView> views(count);
  for (int64_t f = 0; f < count; ++f) {
    ABSL_ASSIGN_OR_RETURN(const RowEncoding encoding,
                          ReadEncoding(types[f], columns[f + 1] - columns[f]),
                          _.SetPrepend() << "feature " << f << ": ");
    const std::optional<int64_t> known_rows = rows.empty() ? std::nullopt : std::optional(rows[f]);
    ABSL_ASSIGN_OR_RETURN(views[f], ViewTable(parts[f], encoding, known_rows, row_alignment),
                          _.SetPrepend() << "feature " << f << ": ");
  }
  return views;
}

absl::StatusOr<std::vector<EmbeddingTable>> UnpackTables(
    const at::Tensor& weights, const at::Tensor& weights_offsets, const at::Tensor& weights_tys,
    const at::Tensor& d_offsets, const at::Tensor& rows_per_table, int64_t row_alignment) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<TableView> views,
                        ViewPackedTables(weights, weights_offsets, weights_tys, d_offsets,
                                         rows_per_table, row_alignment));
  std::vector<EmbeddingTable> tables;
  tables.reserve(views.size());
  for (const TableView& view : views) {
    ABSL_ASSIGN_OR_RETURN(const EmbeddingTable table, ShareRows(weights, view),
                          _.SetPrepend() << "feature " << tables.size() << ": ");
    tables.push_back(table.WithPrunedIds());
  }
  return tables;
}

}  // namespace regraft
