#include "regraft/swap/signature/samples.h"

#include <algorithm>
#include <optional>

#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft::swap {
namespace {

using Port = Signature::Port;

// Nothing for 1, which may stand for any number.
std::optional<int64_t> SamplesAlong(const Signature::Axis& axis, int64_t length) {
  if (axis.kind != Signature::Axis::Kind::kBatch) return std::nullopt;
  const int64_t samples = (length - axis.constant) / axis.scale;
  return samples == 1 ? std::nullopt : std::optional(samples);
}

// Those of the first part that says.
std::optional<int64_t> SamplesIn(const Port& port, const Value* value) {
  if (!port.batched || !value) return std::nullopt;
  if (const auto* kjt = value->As<KeyedJaggedTensor>())
    return SamplesAlong(port.count, kjt->batch_size());
  if (const auto* bags = value->As<JaggedTensor>())
    return SamplesAlong(port.count, bags->batch_size());
  const auto* keyed = value->As<KeyedTensor>();
  const at::Tensor* tensor = keyed ? &keyed->values() : value->As<at::Tensor>();
  for (int64_t i = 0; tensor && i < std::min(tensor->dim(), std::ssize(port.shape)); ++i) {
    if (const auto samples = SamplesAlong(port.shape[i], tensor->size(i))) return samples;
  }
  const auto* items = value->As<Value::List>();
  for (size_t i = 0; i < port.children.size(); ++i) {
    const Value* child = items && i < items->size() ? &(*items)[i]
                         : i < port.keys.size()     ? value->Find(port.keys[i])
                                                    : nullptr;
    if (const auto samples = SamplesIn(port.children[i], child)) return samples;
  }
  return std::nullopt;
}

}  // namespace

int64_t CountSamples(const Signature& signature, const Arguments& request) {
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const Port& input = signature.inputs[i];
    if (const auto samples = SamplesIn(input, request.Find(i, input.name))) return *samples;
  }
  return 1;
}

}  // namespace regraft::swap
