#ifndef REGRAFT_SWAP_FILE_STREAM_ROWS_H_
#define REGRAFT_SWAP_FILE_STREAM_ROWS_H_

#include "absl/status/statusor.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/writer.h"
#include "regraft/sparse/embedding/row_overlay.h"
#include "regraft/sparse/kernels/row_encoding.h"
#include "regraft/swap/save_options.h"

namespace regraft::swap {

// Gives `sink` the rows of `table`, or of `overlay` where that is not null and has them, in
// `encoding` and a few megabytes at a time. Measures what that loses. Elements that are not finite
// are left out of the measure.
absl::StatusOr<QuantizingError> StreamRows(const TableView& table, const RowOverlay* overlay,
                                           const RowEncoding& encoding,
                                           model_file::CheckedPass& pass, model_file::Sink sink);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_STREAM_ROWS_H_
