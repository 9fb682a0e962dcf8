#include "regraft/sparse/embedding/device_lookup.h"

#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft {
namespace {

constinit std::array<const DeviceBackend*, c10::COMPILE_TIME_MAX_DEVICE_TYPES> backends = {};

}  // namespace

void DeviceBackend::Register(c10::DeviceType type, const DeviceBackend* backend) {
  backends.at(static_cast<size_t>(type)) = backend;
}

absl::StatusOr<const DeviceBackend*> DeviceBackend::For(at::Device device) {
  const DeviceBackend* backend = backends.at(static_cast<size_t>(device.type()));
  if (!backend) {
    return absl::UnimplementedError(absl::StrCat(
        "this program has no back end for the device ", device.str(), "; use the CPU",
        device.is_cuda() ? ", or link //cuda:backend on a machine that has nvcc" : ""));
  }
  ABSL_RETURN_IF_ERROR(backend->CheckAvailable(device));
  backend->UseFullPrecision();
  return backend;
}

}  // namespace regraft
