#ifndef REGRAFT_CUDA_LOOKUP_BACKEND_H_
#define REGRAFT_CUDA_LOOKUP_BACKEND_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/cuda/stream.h"
#include "regraft/sparse/embedding/device_lookup.h"

namespace regraft::cuda {

// Lookup behind libtorch's tensors. Linking this registers one for CUDA devices.
class LookupBackend final : public DeviceBackend {
 public:
  explicit LookupBackend(Launcher launcher) : launcher_(launcher) {}

  // Names all that is missing of nvcc, a GPU and a libtorch with CUDA.
  absl::Status CheckAvailable(at::Device device) const override;

  void UseFullPrecision() const override;

  absl::StatusOr<std::unique_ptr<const DeviceLookup>> Prepare(absl::Span<const TableConfig> tables,
                                                              BadIdPolicy bad_ids,
                                                              at::Device device) const override;

 private:
  Launcher launcher_;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_LOOKUP_BACKEND_H_
