// Whole models on an accelerator, which here is a pretend one: this tests everything around the
// kernels of a back end, such as where each tensor is placed and when a bad id is noticed.

#include <fstream>

#include "regraft/graph/runtime/devices.h"
#include "regraft/tests/device/pretend_backend.h"
#include "regraft/tests/device/pretend_device.h"
#include "regraft/tests/exports.h"
#include "regraft/tests/format/stored_files.h"
#include "regraft/tests/safetensors_bytes.h"
#include "regraft/tools/testing/status_matchers.h"

namespace regraft {
namespace {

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

TEST(DeviceTest, AModelStaysOnTheDeviceThatWasCurrentAtLoad) {
  const Export fixture("dlrm_ir");
  const Model model = fixture.Load({.device = kPretendDevice.type()}).value();
  SetCurrentPretendDevice(1);
  TakePretendIndicesUsed();
  fixture.ExpectAnswers(model);
  EXPECT_THAT(TakePretendIndicesUsed(), testing::ElementsAre(0));
  SetCurrentPretendDevice(0);
}

TEST(DeviceTest, ALostDeviceIsNotTheRequestsFault) {
  const Export fixture("dlrm_ir");
  const Model model = fixture.Load({.device = kPretendDevice}).value();
  const absl::Status refused = model.Run({}).status();
  EXPECT_EQ(refused.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_FALSE(IsDeviceLost(refused));

  SetPretendDeviceLost(true);
  const absl::Status lost = Answer(model, ReadLines(fixture.Path("requests.jsonl"))[0]).status();
  SetPretendDeviceLost(false);
  EXPECT_EQ(lost.code(), absl::StatusCode::kInternal);
  EXPECT_TRUE(IsDeviceLost(lost));
  EXPECT_THAT(lost, Refuses("until the process restarts: an illegal memory access"));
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
