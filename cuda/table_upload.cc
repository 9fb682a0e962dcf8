#include "regraft/cuda/table_upload.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "regraft/cuda/kernels/grid.h"

namespace regraft::cuda {
namespace {

RowCodec CodecOf(const RowEncoding& encoding) {
  switch (encoding.format) {
    case RowFormat::kFp32:
      return RowCodec::kFp32;
    case RowFormat::kFp16:
      return RowCodec::kFp16;
    case RowFormat::kBf16:
      return RowCodec::kBf16;
    case RowFormat::kInt8:
      return encoding.has_fp32_scale() ? RowCodec::kInt8WithFp32Scale : RowCodec::kInt8;
    case RowFormat::kInt4:
      return RowCodec::kInt4;
    case RowFormat::kInt2:
      return RowCodec::kInt2;
  }
  return RowCodec::kFp32;
}

// RowEncoding::kMaxDim keeps all of these within 32 bits.
DeviceTable LayOutRows(const RowEncoding& encoding) {
  const int bits = BitsPerElement(encoding.format);
  const int columns = ChunkColumns(bits);
  const int64_t chunk_bytes = columns * bits / 8;
  const int64_t chunks = CeilDiv(encoding.dim, columns);
  const int64_t scale_bytes = encoding.scale_bias_bytes();
  const int64_t alignment = std::max(chunk_bytes, scale_bytes);
  const int64_t scale_offset = RoundUp(chunks * chunk_bytes, alignment);
  return {.row_stride = static_cast<uint32_t>(RoundUp(scale_offset + scale_bytes, alignment)),
          .scale_offset = static_cast<int32_t>(scale_offset),
          .dim = static_cast<int32_t>(encoding.dim),
          .chunks = static_cast<int32_t>(chunks),
          .codec = CodecOf(encoding)};
}

// Writes rows [first, first + count), of which the last may be the row of zeros.
void PackRows(const TableView& table, const DeviceTable& layout, int64_t first, int64_t count,
              std::byte* out) {
  const RowEncoding& encoding = table.encoding;
  std::memset(out, 0, count * layout.row_stride);
  for (int64_t r = first; r < std::min(first + count, table.rows); ++r, out += layout.row_stride) {
    std::memcpy(out, table.row(r) + encoding.elements_offset(), encoding.element_bytes());
    std::memcpy(out + layout.scale_offset, table.row(r) + encoding.scale_bias_offset(),
                encoding.scale_bias_bytes());
  }
}

}  // namespace

DeviceTable DescribeTable(const TableView& table, Pooling pooling, BadIdPolicy bad_ids) {
  const bool reads_row_zero = bad_ids == BadIdPolicy::kRowZero && table.rows > 0;
  DeviceTable described = LayOutRows(table.encoding);
  described.rows = table.rows;
  described.bad_id_row = reads_row_zero ? 0 : described.zero_row();
  described.mean = pooling == Pooling::kMean;
  described.reports_bad_ids = !reads_row_zero && bad_ids != BadIdPolicy::kSkip;
  described.pruned_ids = table.pruned_ids;
  return described;
}

absl::StatusOr<Buffer> UploadRows(const TableView& table, Stream& stream, int64_t batch_bytes) {
  const DeviceTable layout = LayOutRows(table.encoding);
  const int64_t stride = layout.row_stride;
  const int64_t rows = table.rows + 1;
  ABSL_ASSIGN_OR_RETURN(Buffer buffer, stream.Allocate(rows * stride));
  if (stride == 0) return buffer;
  const int64_t batch_rows = CeilDiv(batch_bytes, stride);
  for (int64_t first = 0; first < rows; first += batch_rows) {
    const int64_t count = std::min(batch_rows, rows - first);
    const auto pack = [&](std::byte* out) { PackRows(table, layout, first, count, out); };
    ABSL_RETURN_IF_ERROR(stream.Upload(buffer.get() + first * stride, count * stride, pack));
    ABSL_RETURN_IF_ERROR(stream.Wait());
  }
  return buffer;
}

}  // namespace regraft::cuda
