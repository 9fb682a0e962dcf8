#ifndef REGRAFT_GRAPH_RUNTIME_DEVICES_H_
#define REGRAFT_GRAPH_RUNTIME_DEVICES_H_

#include "absl/status/status.h"
#include "c10/core/Device.h"

namespace regraft {

// `device`, or if it has no index the one of its kind that is current now. Each thread has a
// current one of its own, so a model that kept no index would move from call to call.
c10::Device WithIndex(c10::Device device);

// Waits for what this thread has given the device to do. After some faults, such as a kernel's
// failed assertion, all later work fails too, and then so does this.
absl::Status CheckNotLost(c10::Device device);

// Whether CheckNotLost gave `status`. Only a new process can use that device again.
bool IsDeviceLost(const absl::Status& status);

}  // namespace regraft

#endif  // REGRAFT_GRAPH_RUNTIME_DEVICES_H_
