#ifndef REGRAFT_TESTS_DEVICE_PRETEND_DEVICE_H_
#define REGRAFT_TESTS_DEVICE_PRETEND_DEVICE_H_

#include "ATen/core/Tensor.h"

// An accelerator that is really the CPU. Linking this registers it with libtorch. Like a GPU, it
// refuses an operator whose tensors are on different devices.
namespace regraft {

inline const at::Device kPretendDevice(c10::DeviceType::PrivateUse1, 0);

// The same memory, said to be on `device`.
at::Tensor Relabel(const at::Tensor& tensor, at::Device device);

// How many operators have run on it.
int64_t PretendDeviceCalls();

}  // namespace regraft

#endif  // REGRAFT_TESTS_DEVICE_PRETEND_DEVICE_H_
