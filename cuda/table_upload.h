#ifndef REGRAFT_CUDA_TABLE_UPLOAD_H_
#define REGRAFT_CUDA_TABLE_UPLOAD_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "regraft/cuda/kernels/rows.h"
#include "regraft/cuda/stream.h"
#include "regraft/sparse/kernels/lookup_modes.h"
#include "regraft/sparse/kernels/row_encoding.h"

namespace regraft::cuda {

// Everything about a table on the device but where its rows are.
DeviceTable DescribeTable(const TableView& table, Pooling pooling, BadIdPolicy bad_ids);

// Copies a table's rows to the device, in the layout that DescribeTable gives. It waits for each
// `batch_bytes`, so that a table of any size pins little of the host's memory.
absl::StatusOr<Buffer> UploadRows(const TableView& table, Stream& stream,
                                  int64_t batch_bytes = int64_t{1} << 24);

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_TABLE_UPLOAD_H_
