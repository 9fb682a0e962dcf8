#ifndef REGRAFT_SPARSE_EMBEDDING_DEVICE_LOOKUP_H_
#define REGRAFT_SPARSE_EMBEDDING_DEVICE_LOOKUP_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/embedding/table_config.h"
#include "regraft/sparse/kernels/lookup_request.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

// One collection's tables on an accelerator. It has one output for each feature of each table, in
// that order. Thread-safe, and no call waits for the device.
//
// Features come from the host, already validated, and results stay on the device.
class DeviceLookup {
 public:
  struct Result {
    std::vector<at::Tensor> tensors;
    // Waits for the device, and gives a bad id if the call met any. Its feature is an output.
    std::function<absl::StatusOr<std::optional<BadId>>()> find_bad_id;
  };

  virtual ~DeviceLookup() = default;

  // One tensor, float32 [batch, sum of the widths]. `keys` has the position in `input` of each
  // output's feature. Those have `batch` bags each, unless `input` has inverse indices.
  virtual absl::StatusOr<Result> Pool(const KeyedJaggedTensor& input,
                                      absl::Span<const int64_t> keys, int64_t batch,
                                      bool weighted) const = 0;

  // For each output, float32 [ids, width].
  virtual absl::StatusOr<Result> Gather(const KeyedJaggedTensor& input,
                                        absl::Span<const int64_t> keys) const = 0;
};

// What an accelerator's library registers, so that this one never depends on it.
class DeviceBackend {
 public:
  // Call before main. `backend` lives for good.
  static void Register(c10::DeviceType type, const DeviceBackend* backend);

  // The back end of a device that can be used now, in full precision. The error says what is
  // missing.
  static absl::StatusOr<const DeviceBackend*> For(at::Device device);

  virtual ~DeviceBackend() = default;

  // An error that says what is missing, unless `device` can be used.
  virtual absl::Status CheckAvailable(at::Device device) const = 0;

  // Turns off whatever would compute float32 in fewer bits by default.
  virtual void UseFullPrecision() const {}

  // Uploads the tables, which are on the host and all list their features.
  virtual absl::StatusOr<std::unique_ptr<const DeviceLookup>> Prepare(
      absl::Span<const TableConfig> tables, BadIdPolicy bad_ids, at::Device device) const = 0;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_EMBEDDING_DEVICE_LOOKUP_H_
