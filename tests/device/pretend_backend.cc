#include "regraft/tests/device/pretend_backend.h"

#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/tests/device/pretend_device.h"

namespace regraft {

std::optional<BadId> planted_bad_id;
int64_t calls_at_last_check = 0;

namespace {

class PretendLookup final : public DeviceLookup {
 public:
  explicit PretendLookup(absl::Span<const TableConfig> tables)
      : tables_(tables.begin(), tables.end()) {}

  absl::StatusOr<Result> Pool(const KeyedJaggedTensor& input, absl::Span<const int64_t>, int64_t,
                              bool weighted) const override {
    ABSL_ASSIGN_OR_RETURN(const KeyedTensor pooled,
                          EmbeddingBagCollection::Create(tables_, weighted)->Forward(input));
    return Result{{Relabel(pooled.values(), kPretendDevice)}, FindBadId};
  }

  absl::StatusOr<Result> Gather(const KeyedJaggedTensor& input,
                                absl::Span<const int64_t>) const override {
    ABSL_ASSIGN_OR_RETURN(const JaggedTensorDict rows,
                          EmbeddingCollection::Create(tables_)->Forward(input));
    Result result{.find_bad_id = FindBadId};
    for (const JaggedTensor& each : rows.tensors()) {
      result.tensors.push_back(Relabel(each.values(), kPretendDevice));
    }
    return result;
  }

 private:
  static std::optional<BadId> FindBadId() {
    calls_at_last_check = PretendDeviceCalls();
    return std::exchange(planted_bad_id, std::nullopt);
  }

  std::vector<TableConfig> tables_;
};

class PretendBackend final : public DeviceBackend {
 public:
  PretendBackend() { Register(kPretendDevice.type(), this); }

  absl::Status CheckAvailable(at::Device) const override { return absl::OkStatus(); }

  absl::StatusOr<std::unique_ptr<const DeviceLookup>> Prepare(absl::Span<const TableConfig> tables,
                                                              BadIdPolicy,
                                                              at::Device) const override {
    return std::make_unique<PretendLookup>(tables);
  }
};

const PretendBackend kBackend;

}  // namespace
}  // namespace regraft
