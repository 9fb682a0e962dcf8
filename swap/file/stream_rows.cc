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

}  // namespace

absl::StatusOr<QuantizingError> StreamRows(const TableView& table, const RowEncoding& encoding,
                                           model_file::CheckedPass& pass, model_file::Sink sink) {
  const int64_t step = std::max<int64_t>(1, kChunkElements / encoding.dim);
  std::vector<uint8_t> buffer(std::min(step, table.rows) * encoding.row_bytes());
  ErrorMeter meter;
  for (int64_t first = 0; first < table.rows; first += step) {
    const int64_t rows = std::min(step, table.rows - first);
    const TableView before{table.row(first), rows, table.row_stride, table.encoding};
    const TableView after{buffer.data(), rows, encoding.row_bytes(), encoding};
    const model_file::BorrowedPages pages = pass.Read(BytesOf(before));
    if (encoding == table.encoding) {
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(before.row(row), after.row_bytes, buffer.data() + row * after.row_bytes);
      }
    } else if (absl::Status status = ConvertRows(before, encoding, buffer.data(), first);
               status.ok()) {
      meter.Add(before, after);
    } else {
      ABSL_RETURN_IF_ERROR(pass.Finish());  // Damage makes numbers that no format holds.
      return status;
    }
    ABSL_RETURN_IF_ERROR(sink(BytesOf(after)));
  }
  return meter.error();
}

}  // namespace regraft::swap
