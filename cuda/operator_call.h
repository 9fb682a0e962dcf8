#ifndef REGRAFT_CUDA_OPERATOR_CALL_H_
#define REGRAFT_CUDA_OPERATOR_CALL_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ATen/core/Tensor.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/status/status.h"
#include "regraft/cuda/torch_stream.h"
#include "regraft/sparse/host_tensor.h"

namespace regraft::cuda {

// The first device other than the CPU that any of an operator's arguments is on.
template <typename... Arguments>
at::Device FindDevice(const Arguments&... arguments) {
  at::Device device = at::kCPU;
  const auto look = [&]<typename T>(const T& argument) {
    const auto note = [&](const at::Tensor& tensor) {
      if (device.is_cpu() && tensor.defined()) device = tensor.device();
    };
    if constexpr (std::is_same_v<T, at::Tensor>) note(argument);
    if constexpr (std::is_same_v<T, std::optional<at::Tensor>>)
      note(argument.value_or(at::Tensor()));
    if constexpr (std::is_same_v<T, at::TensorList>) std::ranges::for_each(argument, note);
  };
  (look(arguments), ...);
  return device;
}

// Makes an operator's kernel of a function that takes a stream and then the operator's arguments.
template <typename Result, typename... Arguments>
auto OnCurrentStream(Result (*function)(TorchStream&, Arguments...), Launcher launcher) {
  return [=](Arguments... arguments) -> Result {
    TorchStream stream(FindDevice(arguments...), launcher);
    return function(stream, arguments...);
  };
}

// Runs the CPU's version of an operator, to have its checks and the sizes of its results. The data
// among `arguments` has a dimension of 0, so nothing is copied.
inline std::vector<c10::IValue> Rehearse(const char* name, std::vector<c10::IValue> arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxedForDispatchKey(
      c10::DispatchKey::CompositeExplicitAutograd, arguments);
  return arguments;
}

// Stands in for a tensor's rows in a rehearsal: its shape, and then a dimension of 0.
inline at::Tensor Hollow(const at::Tensor& rows) {
  at::DimVector sizes(rows.sizes());
  sizes.push_back(0);
  return NewHostTensor(sizes, rows.scalar_type());
}

// A tensor of one or more dimensions, made contiguous on the stream's device.
inline at::Tensor ReadData(const at::Tensor& tensor, std::string_view name,
                           const TorchStream& stream) {
  TORCH_CHECK(IsPlainTensor(tensor) && tensor.dim() >= 1, name,
              " must have 1 or more dimensions, but got ", DescribeTensor(tensor));
  return tensor.to(stream.device()).contiguous();
}

// The elements of a host tensor of int32 or int64.
inline std::vector<int64_t> ToIntegers(const at::Tensor& tensor) {
  return VisitIndices(tensor.contiguous(), [](auto elements) {
    return std::vector<int64_t>(elements.begin(), elements.end());
  });
}

inline void ThrowIfError(const absl::Status& status) {
  // That code is the device's own, and would otherwise come out as the request's.
  if (absl::IsInternal(status))
    throw c10::AcceleratorError({__func__, __FILE__, __LINE__}, 0, std::string(status.message()));
  TORCH_CHECK(status.ok(), status.message());
}

}  // namespace regraft::cuda

#endif  // REGRAFT_CUDA_OPERATOR_CALL_H_
