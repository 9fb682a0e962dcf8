#include "regraft/swap/signature/example_request.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ATen/ops/full.h"
#include "ATen/ops/ones.h"
#include "ATen/ops/zeros.h"
#include "absl/status/status_macros.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/graph/runtime/memory_limit.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/swap/signature/leaves.h"

namespace regraft::swap {
namespace {

using Axis = Signature::Axis;
using Port = Signature::Port;

constexpr uint64_t kMostBytes = 256 << 20;

int64_t Saturated(__int128 number) {
  return static_cast<int64_t>(std::clamp<__int128>(number, INT64_MIN, INT64_MAX));
}

class ExampleMaker {
 public:
  ExampleMaker(const Signature& signature, std::optional<int64_t> batch)
      : signature_(signature), batch_(batch) {}

  absl::StatusOr<Value> Make(const Port& port) {
    switch (port.kind) {
      case Port::Kind::kAny:
        return Value(0);
      case Port::Kind::kConstant:
        return ConstantOf(port);
      case Port::Kind::kNumber:
        return port.dtype == c10::kBool ? Value(false) : Value(Length(port.count));
      case Port::Kind::kTensor:
        // A flat tensor may well hold the ids of all samples.
        return Value(Zeros(port, port.shape.size() == 1 ? batch_ : std::nullopt));
      case Port::Kind::kKeyedTensor:
        return KeyedTensor::Create(port.keys, port.widths, Zeros(port));
      case Port::Kind::kJaggedTensor:
      case Port::Kind::kKeyedJaggedTensor:
        return MakeBags(port);
      case Port::Kind::kList:
      case Port::Kind::kDict:
        break;
    }
    Value::List items;
    Value::Dict entries;
    for (size_t i = 0; i < port.children.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(items.emplace_back(), Make(port.children[i]));
      if (port.kind == Port::Kind::kDict) entries.emplace_back(port.keys[i], items.back());
    }
    return port.kind == Port::Kind::kDict ? Value(std::move(entries)) : Value(std::move(items));
  }

 private:
  // The first axis that has a size chooses it: as `wish` says, or else as its example does.
  int64_t Length(const Axis& axis, std::optional<int64_t> wish = std::nullopt) {
    int64_t value = 0;
    if (axis.kind == Axis::Kind::kBatch) value = batch_.value_or(signature_.batch->example);
    if (axis.kind == Axis::Kind::kDynamic) {
      const Signature::Size& size = signature_.sizes[axis.index];
      const int64_t wished = std::max(size.example, wish.value_or(size.example));
      value =
          chosen_.emplace(axis.index, std::min(wished, size.max.value_or(wished))).first->second;
    }
    return Saturated(__int128{axis.scale} * value + axis.constant);
  }

  at::Tensor Zeros(const Port& port, std::optional<int64_t> wish = std::nullopt) {
    std::vector<int64_t> shape;
    shape.reserve(port.shape.size());
    for (const Axis& axis : port.shape) shape.push_back(Length(axis, std::exchange(wish, {})));
    return at::zeros(shape, port.dtype);
  }

  // Spreads the values evenly over the bags.
  absl::StatusOr<Value> MakeBags(const Port& port) {
    const bool is_keyed = port.kind == Port::Kind::kKeyedJaggedTensor;
    const int64_t bags =
        Saturated(__int128{Length(port.count, batch_)} * (is_keyed ? std::ssize(port.keys) : 1));
    const at::Tensor values = Zeros(port, batch_ ? std::optional(bags) : std::nullopt);
    const int64_t count = values.size(0);
    const at::Tensor lengths = at::full({bags}, bags > 0 ? count / bags : 0, port.lengths_dtype);
    if (bags > 0) lengths.narrow(0, 0, count % bags).add_(1);
    const at::Tensor weights = port.weighted ? at::ones({count}, port.weights_dtype) : at::Tensor();
    if (is_keyed) return KeyedJaggedTensor::FromLengths(port.keys, values, lengths, weights);
    return JaggedTensor::FromLengths(values, lengths, weights);
  }

  const Signature& signature_;
  std::optional<int64_t> batch_;
  std::map<size_t, int64_t> chosen_;  // By index into the signature's sizes.
};

}  // namespace

absl::StatusOr<Value> ExampleRequest(const Signature& signature, std::optional<int64_t> batch) {
  const MemoryLimit limit(kMostBytes, "the inputs are too large to make up");
  return CatchExceptions([&]() -> absl::StatusOr<Value> {
    ExampleMaker maker(signature, batch);
    Value::Dict arguments;
    for (const Port& input : signature.inputs) {
      ABSL_ASSIGN_OR_RETURN(Value argument, maker.Make(input));
      arguments.emplace_back(input.name, std::move(argument));
    }
    return Value(std::move(arguments));
  });
}

}  // namespace regraft::swap
