#include "regraft/swap/file/stream_rows.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/sparse/kernels/row_conversion.h"

namespace regraft::swap {
namespace {

constexpr int64_t kChunkElements = 1 << 20;

class ErrorMeter {
 public:
  void Add(const TableView& before, const TableView& after) {
    std::vector<float> old_row(before.encoding.dim);
    std::vector<float> new_row(before.encoding.dim);
    for (int64_t row = 0; row < before.rows; ++row) {
      DecodeRow(before.row(row), before.encoding, old_row.data());
      DecodeRow(after.row(row), after.encoding, new_row.data());
      for (size_t i = 0; i < old_row.size(); ++i) Add(old_row[i], new_row[i]);
    }
  }

  QuantizingError error() const {
    return {max_error_, squared_values_ > 0 ? std::sqrt(squared_errors_ / squared_values_) : 0};
  }

 private:
  void Add(double before, double after) {
    if (!std::isfinite(before)) return;
    const double error = std::abs(after - before);
    max_error_ = std::max(max_error_, error);
    squared_errors_ += error * error;
    squared_values_ += before * before;
  }

  double max_error_ = 0;
  double squared_errors_ = 0;
  double squared_values_ = 0;
};

// `rows` has at least one.
std::string_view BytesOf(const TableView& rows) {
  return {reinterpret_cast<const char*>(rows.data),
          reinterpret_cast<const char*>(rows.row(rows.rows - 1) + rows.row_bytes)};
}

// A copy of `chunk` in `out`, without padding and with the overlay's rows. It starts at row
// `first`.
TableView Gather(const TableView& chunk, int64_t first, const RowOverlay* overlay, uint8_t* out) {
  for (int64_t row = 0; row < chunk.rows; ++row) {
    const int64_t id = first + row;
    const uint8_t* fresh =
        overlay && overlay->index().filter().MayHave(id) ? overlay->Find(id) : nullptr;
    std::copy_n(fresh ? fresh : chunk.row(row), chunk.row_bytes, out + row * chunk.row_bytes);
  }
  return {out, chunk.rows, chunk.row_bytes, chunk.encoding};
}

}  // namespace

absl::StatusOr<QuantizingError> StreamRows(const TableView& table, const RowOverlay* overlay,
                                           const RowEncoding& encoding,
                                           model_file::CheckedPass& pass, model_file::Sink sink) {
  const int64_t step = std::max<int64_t>(1, kChunkElements / encoding.dim);
  const bool converts = encoding != table.encoding;
  const bool gathers = overlay || !converts;
  std::vector<uint8_t> gathered(gathers ? std::min(step, table.rows) * table.row_bytes : 0);
  std::vector<uint8_t> converted(converts ? std::min(step, table.rows) * encoding.row_bytes() : 0);
  ErrorMeter meter;
  for (int64_t first = 0; first < table.rows; first += step) {
    const int64_t rows = std::min(step, table.rows - first);
    const TableView chunk{table.row(first), rows, table.row_stride, table.encoding};
    const model_file::BorrowedPages pages = pass.Read(BytesOf(chunk));
    const TableView before = gathers ? Gather(chunk, first, overlay, gathered.data()) : chunk;
    const TableView after{converted.data(), rows, encoding.row_bytes(), encoding};
    if (converts) {
      if (absl::Status status = ConvertRows(before, encoding, converted.data(), first);
          !status.ok()) {
        ABSL_RETURN_IF_ERROR(pass.Finish());  // Damage makes numbers that no format holds.
        return status;
      }
      meter.Add(before, after);
    }
    ABSL_RETURN_IF_ERROR(sink(BytesOf(converts ? after : before)));
  }
  return meter.error();
}

}  // namespace regraft::swap
