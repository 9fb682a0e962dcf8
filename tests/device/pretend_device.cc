#include "regraft/tests/device/pretend_device.h"

#include <atomic>
#include <utility>

#include "ATen/core/dispatch/Dispatcher.h"
#include "c10/core/CPUAllocator.h"
#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "torch/library.h"

namespace regraft {
namespace {

std::atomic<int64_t> calls = 0;
std::atomic<bool> lost = false;
thread_local c10::DeviceIndex current_index = 0;
thread_local std::set<int> indices_used;

void CheckUsable() { TORCH_CHECK(!lost, "an illegal memory access was encountered"); }

struct Guard final : c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::PrivateUse1> {
  at::Device getDevice() const override { return {type(), current_index}; }
  void synchronizeStream(const c10::Stream&) const override { CheckUsable(); }
};

// Sets `mixes` if it meets a CPU tensor that a GPU's operator would not take.
c10::IValue Relabel(const c10::IValue& value, at::Device device, bool& mixes) {
  if (value.isDevice()) {
    const at::Device named = value.toDevice();
    if (!named.is_cpu()) indices_used.insert(named.has_index() ? named.index() : current_index);
    return device;
  }
  if (value.isTensor() && value.toTensor().defined()) {
    mixes |= value.toTensor().is_cpu() && value.toTensor().dim() > 0;
    return regraft::Relabel(value.toTensor(), device);
  }
  if (!value.isList()) return value;
  c10::impl::GenericList items(value.toList().elementType());
  for (const c10::IValue& item : value.toListRef()) items.push_back(Relabel(item, device, mixes));
  return items;
}

void RunOnCpu(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  ++calls;
  CheckUsable();
  const c10::FunctionSchema& schema = op.schema();
  const auto first = stack->end() - std::ssize(schema.arguments());
  const std::vector<c10::IValue> given(first, stack->end());
  stack->erase(first, stack->end());
  bool mixes = false;
  torch::jit::Stack inner;
  for (const c10::IValue& argument : given) inner.push_back(Relabel(argument, at::kCPU, mixes));
  TORCH_CHECK(!mixes, schema.name(), " expected all tensors to be on the same device");
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &inner);
  for (size_t i = 0; i < inner.size(); ++i) {
    stack->push_back(Relabel(inner[i], kPretendDevice, mixes));
    // An operator that writes to an argument gives that very tensor back, perhaps resized.
    const c10::AliasInfo* alias = schema.returns()[i].alias_info();
    for (size_t j = 0; alias && alias->isWrite() && j < given.size(); ++j) {
      const c10::AliasInfo* other = schema.arguments()[j].alias_info();
      if (!other || *other != *alias) continue;
      const at::Tensor result = stack->back().toTensor();
      c10::TensorImpl& target = *given[j].toTensor().unsafeGetTensorImpl();
      target.set_storage_keep_dtype(result.storage());
      target.set_sizes_and_strides(result.sizes(), result.strides(), result.storage_offset());
      stack->back() = given[j];
    }
  }
}

at::Tensor CopyFrom(const at::Tensor& from, const at::Tensor& to, bool) {
  regraft::Relabel(to, at::kCPU).copy_(regraft::Relabel(from, at::kCPU));
  return to;
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<RunOnCpu>());
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) { m.impl("_copy_from", CopyFrom); }

const c10::impl::DeviceGuardImplRegistrar kGuard(c10::DeviceType::PrivateUse1, new Guard());

}  // namespace

at::Tensor Relabel(const at::Tensor& tensor, at::Device device) {
  if (tensor.device().type() == device.type()) return tensor;
  const c10::Storage& storage = tensor.storage();
  at::DataPtr data(
      const_cast<void*>(storage.data()), new c10::Storage(storage),
      [](void* owner) { delete static_cast<c10::Storage*>(owner); }, device);
  at::Tensor result = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), storage.nbytes(), std::move(data),
                   c10::GetCPUAllocator(), storage.resizable()),
      c10::DispatchKeySet(c10::computeDispatchKey({}, {}, device)), tensor.dtype());
  result.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                      tensor.storage_offset());
  return result;
}

void SetCurrentPretendDevice(c10::DeviceIndex index) { current_index = index; }

std::set<int> TakePretendIndicesUsed() { return std::exchange(indices_used, {}); }

void SetPretendDeviceLost(bool is_lost) { lost = is_lost; }

int64_t PretendDeviceCalls() { return calls; }

}  // namespace regraft
