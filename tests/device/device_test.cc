// Whole models on an accelerator, which here is a pretend one: this tests everything around the
// kernels of a back end, such as where each tensor is placed and when a bad id is noticed.

#include <fstream>

#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/device_lookup.h"
#include "regraft/sparse/embedding/embedding_bag_collection.h"
#include "regraft/sparse/embedding/embedding_collection.h"
#include "regraft/tests/device/pretend_device.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/format/stored_files.h"
#include "regraft/tests/safetensors_bytes.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

std::optional<BadId> planted_bad_id;
int64_t calls_at_last_check = 0;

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

TEST(DeviceTest, EveryExportGivesTheEagerAnswers) {
  for (const std::string& name : Export::LoadableNames()) {
    // libtorch expects an accelerator to have a fused GRU cell, and the CPU has none to lend.
    if (name == "transformer_plain") continue;
    SCOPED_TRACE(name);
    const Export fixture(name);
    const absl::StatusOr<Model> model = fixture.Load({.device = kPretendDevice});
    ABSL_EXPECT_OK(model.status());
    if (model.ok()) fixture.ExpectAnswers(*model);
  }
}

TEST(DeviceTest, EveryKindOfModuleGivesThemFromAFile) {
  EXPECT_FALSE(ExpectStoredFilesAnswer({.device = kPretendDevice}).empty());
}

TEST(DeviceTest, RefusesDeltas) {
  const std::string delta = testing::TempDir() + "delta.safetensors";
  std::ofstream(delta, std::ios::binary) << SafetensorsBytes({});
  EXPECT_THAT(Export("int32_ids_ir").Load({.device = kPretendDevice, .deltas = {delta}}),
              Refuses("regraft apply"));
}

TEST(DeviceTest, AsksForABadIdOnlyWhenAllWorkIsQueued) {
  const Export fixture("int32_ids_ir");
  const Model model = fixture.Load({.device = kPretendDevice}).value();
  const int64_t calls_before = PretendDeviceCalls();
  planted_bad_id = BadId{.feature = 1, .bag = 0, .id = 99};
  EXPECT_THAT(
      Answer(model, ReadLines(fixture.Path("requests.jsonl"))[0]),
      Refuses("id 99 of feature 'bought' in sample 0 is out of range for table 'products'"));
  EXPECT_GT(calls_at_last_check, calls_before);
  EXPECT_EQ(calls_at_last_check, PretendDeviceCalls());
}

}  // namespace
}  // namespace regraft
