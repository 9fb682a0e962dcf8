#include "regraft/sparse/embedding/embedding_table.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "ATen/EmptyTensor.h"
#include "ATen/core/Tensor.h"
#include "ATen/ops/from_blob.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "regraft/sparse/embedding/huge_pages.h"
#include "regraft/sparse/embedding/table_view.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/kernels/row_conversion.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft {
namespace {

std::optional<RowFormat> FormatOfWeights(const at::Tensor& weights) {
  if (!IsHostTensor(weights) || weights.dim() != 2) return std::nullopt;
  for (const RowFormat format : {RowFormat::kFp32, RowFormat::kFp16, RowFormat::kBf16}) {
    if (weights.scalar_type() == StorageType(format)) return format;
  }
  return std::nullopt;
}

absl::Status CheckDim(int64_t dim) {
  if (dim >= 1 && dim <= RowEncoding::kMaxDim) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a table's dim must be from 1 to ", RowEncoding::kMaxDim, ", but is ", dim));
}

absl::StatusOr<at::Tensor> WithContiguousRows(at::Tensor matrix) {
  if (matrix.requires_grad()) matrix = matrix.detach();
  if (matrix.stride(1) == 1 || matrix.size(1) == 1) return matrix;
  ABSL_ASSIGN_OR_RETURN(const at::Tensor copy,
                        TryNewHostTensor(matrix.sizes(), matrix.scalar_type()));
  return copy.copy_(matrix);
}

// Room for a contiguous copy of `data`.
absl::StatusOr<at::Tensor> NewResidentLike(const at::Tensor& data) {
  // Most of a huge page would be wasted on a small table.
  if (data.nbytes() < kHugePageBytes / 2) return TryNewHostTensor(data.sizes(), data.scalar_type());
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> pages, AllocateHugePages(data.nbytes()));
  return at::from_blob(pages.get(), data.sizes(), [pages](void*) {}, data.options());
}

}  // namespace

absl::StatusOr<EmbeddingTable> EmbeddingTable::FromWeights(at::Tensor weights) {
  const std::optional<RowFormat> format = FormatOfWeights(weights);
  if (!format) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a table's weights must be [rows, dim] of float32, float16 or bfloat16 on the CPU; got ",
        DescribeTensor(weights),
        weights.defined() && weights.scalar_type() == at::kDouble
            ? "; convert the table with .float()"
            : ""));
  }
  const int64_t dim = weights.size(1);
  ABSL_RETURN_IF_ERROR(CheckDim(dim));
  ABSL_ASSIGN_OR_RETURN(at::Tensor data, WithContiguousRows(std::move(weights)));
  return EmbeddingTable(std::move(data), *format, RowLayout::kFused, dim);
}

absl::StatusOr<EmbeddingTable> EmbeddingTable::FromQuantized(at::Tensor bytes, RowFormat format,
                                                             int64_t dim, RowLayout layout) {
  if (!IsQuantized(format)) {
    return absl::InvalidArgumentError(
        absl::StrCat(RowFormatName(format), " is not a quantized format; use FromWeights"));
  }
  if (!IsHostTensor(bytes) || bytes.dim() != 2 || bytes.scalar_type() != at::kByte) {
    return absl::InvalidArgumentError(
        absl::StrCat("a quantized table must be [rows, row bytes] of uint8 on the CPU; got ",
                     DescribeTensor(bytes)));
  }
  ABSL_RETURN_IF_ERROR(CheckDim(dim));
  const int64_t row_bytes = RowEncoding{format, layout, dim}.row_bytes();
  if (bytes.size(1) < row_bytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("an ", RowFormatName(format), " row of dim ", dim, " takes ", row_bytes,
                     " bytes with its scale and bias, but these rows have ", bytes.size(1),
                     "; check the format, the dim and the layout"));
  }
  ABSL_ASSIGN_OR_RETURN(at::Tensor data, WithContiguousRows(std::move(bytes)));
  return EmbeddingTable(std::move(data), format, layout, dim);
}

absl::StatusOr<EmbeddingTable> EmbeddingTable::Remote(std::string key, int64_t rows, int64_t dim,
                                                      RowFormat format, RowLayout layout) {
  ABSL_RETURN_IF_ERROR(CheckDim(dim));
  if (!IsQuantized(format)) layout = RowLayout::kFused;
  const RowEncoding encoding{format, layout, dim};
  if (key.empty() || rows < 0 || rows > INT64_MAX / encoding.row_bytes()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a remote table needs a key and a possible number of rows, not ", rows));
  }
  EmbeddingTable table(
      at::detail::empty_meta({rows, StorageColumns(encoding)}, StorageType(format)), format, layout,
      dim);
  table.store_key_ = std::move(key);
  return table;
}

EmbeddingTable EmbeddingTable::WithPrunedIds() const {
  EmbeddingTable table = *this;
  table.takes_pruned_ids_ = true;
  return table;
}

absl::Status EmbeddingTable::CheckLocal() const {
  if (store_key_.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "this table's rows are in a store; start from the model that it was published from");
}

absl::StatusOr<EmbeddingTable> EmbeddingTable::ConvertTo(RowFormat format) const {
  if (format == format_) return *this;
  ABSL_RETURN_IF_ERROR(CheckLocal());
  const RowEncoding encoding{format, RowLayout::kFused, dim_};
  const int64_t columns = StorageColumns(encoding);
  ABSL_ASSIGN_OR_RETURN(at::Tensor data, TryNewHostTensor({rows(), columns}, StorageType(format)));
  ABSL_RETURN_IF_ERROR(ConvertRows(ViewRows(data_, {format_, layout_, dim_}), encoding,
                                   static_cast<uint8_t*>(data.mutable_data_ptr())));
  return EmbeddingTable(std::move(data), format, RowLayout::kFused, dim_, takes_pruned_ids_);
}

at::Tensor EmbeddingTable::Dequantize() const {
  if (!CheckLocal().ok()) return {};
  const TableView view = ViewRows(data_, {format_, layout_, dim_});
  at::Tensor values = NewHostTensor({rows(), dim_}, at::kFloat);
  float* out = values.mutable_data_ptr<float>();
  for (int64_t row = 0; row < view.rows; ++row) {
    DecodeRow(view.row(row), view.encoding, out + row * dim_);
  }
  return values;
}

absl::StatusOr<EmbeddingTable> EmbeddingTable::Slice(int64_t begin, int64_t end) const {
  ABSL_RETURN_IF_ERROR(CheckLocal());
  if (begin < 0 || begin > end || end > rows()) {
    return absl::OutOfRangeError(
        absl::StrCat("[", begin, ", ", end, ") is not a range of the table's ", rows(), " rows"));
  }
  return EmbeddingTable(data_.narrow(0, begin, end - begin), format_, layout_, dim_,
                        takes_pruned_ids_);
}

absl::StatusOr<EmbeddingTable> EmbeddingTable::MakeResident() const {
  ABSL_RETURN_IF_ERROR(CheckLocal());
  ABSL_ASSIGN_OR_RETURN(at::Tensor copy, NewResidentLike(data_));
  copy.copy_(data_);
  return EmbeddingTable(std::move(copy), format_, layout_, dim_, takes_pruned_ids_);
}

}  // namespace regraft
