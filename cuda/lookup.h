#ifndef REGRAFT_CUDA_LOOKUP_H_
#define REGRAFT_CUDA_LOOKUP_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/cuda/kernels/lookup_kernels.h"
#include "regraft/cuda/stream.h"
#include "regraft/sparse/kernels/lookup_request.h"

namespace regraft::cuda {

// A request's features, on the host and already validated. It owns nothing.
struct HostFeatures {
  struct Feature {
    int64_t num_bags() const { return std::ssize(offsets) - 1; }
    int64_t num_ids() const { return offsets.back() - offsets.front(); }

    absl::Span<const int64_t> offsets;  // Into `ids`, with one more than there are bags.
    absl::Span<const int64_t> bag_of_sample;
  };

  std::vector<Feature> features;  // One per output.
  std::variant<const int32_t*, const int64_t*> ids;
  const float* weights = nullptr;  // One per id, or null.
  bool shares_bags = false;        // Whether `bag_of_sample` applies. If not, a sample is a bag.
};

// A lookup that has been queued.
class PendingLookup {
 public:
  PendingLookup(Buffer staged, const ErrorRecord* errors)
      : staged_(std::move(staged)), errors_(errors) {}

  // Waits for the lookup, and gives its first bad id, by feature and then by position. Takes the
  // same features and stream as the lookup did.
  absl::StatusOr<std::optional<BadId>> FindBadId(const HostFeatures& input, Stream& stream) const;

 private:
  Buffer staged_;  // Holds `errors_`.
  const ErrorRecord* errors_;
};

// Tables on a device. Immutable, and usable on any of that device's streams from any thread.
class Lookup {
 public:
  struct Output {
    TableView table;
    Pooling pooling = Pooling::kSum;
  };

  // Uploads the descriptors and each distinct table, and waits for that.
  static absl::StatusOr<Lookup> Create(absl::Span<const Output> outputs, BadIdPolicy bad_ids,
                                       Stream& stream);

  int64_t num_outputs() const { return std::ssize(tables_); }
  int64_t width(int64_t output) const { return tables_[output].dim; }
  int64_t total_width() const { return total_width_; }

  // These take one upload and one launch, and do not wait. Shared bags take a second of each, to
  // copy them to their samples. `out` is on the device.

  // Writes [batch, total_width()].
  absl::StatusOr<PendingLookup> Pool(const HostFeatures& input, int64_t batch, float* out,
                                     Stream& stream) const;

  // Writes [ids, width] for each output. Ignores pooling, weights and the sharing of bags.
  absl::StatusOr<PendingLookup> Gather(const HostFeatures& input, absl::Span<float* const> out,
                                       Stream& stream) const;

 private:
  Lookup() = default;

  absl::StatusOr<PendingLookup> PoolSharedBags(const HostFeatures& input, int64_t batch, float* out,
                                               Stream& stream) const;

  // `features` say where their rows go, and gain the rest here.
  template <typename Row>
  absl::StatusOr<PendingLookup> Launch(const HostFeatures& input,
                                       std::vector<DeviceFeature> features, Stream& stream) const;

  std::vector<DeviceTable> tables_;  // One per output.
  const DeviceTable* device_tables_ = nullptr;
  std::vector<Buffer> buffers_;
  int64_t total_width_ = 0;
};

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_LOOKUP_H_
