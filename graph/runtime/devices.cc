#include "regraft/graph/runtime/devices.h"

#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "c10/core/impl/VirtualGuardImpl.h"
#include "regraft/graph/runtime/catch_exceptions.h"

namespace regraft {
namespace {

constexpr std::string_view kLostDevice = "regraft/lost-device";

}  // namespace

c10::Device WithIndex(c10::Device device) {
  if (device.is_cpu() || device.has_index() || !c10::impl::hasDeviceGuardImpl(device.type()))
    return device;
  return c10::impl::VirtualGuardImpl(device.type()).getDevice();
}

absl::Status CheckNotLost(c10::Device device) {
  if (device.is_cpu()) return absl::OkStatus();
  const absl::Status waited = CatchExceptions([&] {
    c10::impl::VirtualGuardImpl(device.type()).getStream(device).synchronize();
    return absl::OkStatus();
  });
  if (waited.ok()) return absl::OkStatus();
  absl::Status lost = absl::InternalError(absl::StrCat(
      "the device ", device.str(),
      " has failed, and cannot be used again until the process restarts: ", waited.message()));
  lost.SetPayload(kLostDevice, absl::Cord());
  return lost;
}

bool IsDeviceLost(const absl::Status& status) { return status.GetPayload(kLostDevice).has_value(); }

}  // namespace regraft
