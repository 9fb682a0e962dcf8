#ifndef REGRAFT_TESTS_DEVICE_PRETEND_DEVICE_H_
#define REGRAFT_TESTS_DEVICE_PRETEND_DEVICE_H_

#include <set>

#include "ATen/core/Tensor.h"

// An accelerator that is really the CPU. Linking this registers it with libtorch. Like a GPU, it
// refuses an operator whose tensors are on different devices.
namespace regraft {

inline const at::Device kPretendDevice(c10::DeviceType::PrivateUse1, 0);

// The same memory, said to be on `device`.
at::Tensor Relabel(const at::Tensor& tensor, at::Device device);

// Like a GPU's, the current index is the thread's own.
void SetCurrentPretendDevice(c10::DeviceIndex index);

// The indices that tensors have been made on since this was last asked.
std::set<int> TakePretendIndicesUsed();

// While it is set, operators and waiting fail, as after a fault that ruins a GPU's context.
void SetPretendDeviceLost(bool is_lost);

// How many operators have run on it.
int64_t PretendDeviceCalls();

}  // namespace regraft

#endif  // REGRAFT_TESTS_DEVICE_PRETEND_DEVICE_H_
