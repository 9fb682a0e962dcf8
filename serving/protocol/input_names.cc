#include "regraft/serving/protocol/input_names.h"

#include <array>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/keyed_jagged_tensor.h"
#include "regraft/sparse/keyed_tensor.h"
#include "regraft/swap/signature/leaves.h"
#include "regraft/swap/signature/text.h"

namespace regraft::serving {
namespace {

using Kind = Signature::Port::Kind;
using Port = Signature::Port;

enum Field { kItself, kValues, kLengths, kOffsets, kWeights, kKeys, kStrides, kInverse, kFields };

constexpr std::string_view kSuffixes[kFields] = {
    "",         ".values", ".lengths",        ".offsets",
    ".weights", ".keys",   ".stride_per_key", ".inverse_indices"};

// A port's fields are the run from the first to the last.
std::pair<Field, Field> FieldsOf(const Port& port) {
  if (port.kind == Kind::kKeyedJaggedTensor) return {kValues, kInverse};
  if (port.kind == Kind::kJaggedTensor) return {kValues, kWeights};
  if (port.kind == Kind::kKeyedTensor) return {kValues, kValues};
  return {kItself, kItself};
}

// What a request gives for one port.
class Given {
 public:
  Given(const Port& port, const KeyList& keys) : port_(port), keys_(keys) {}

  absl::Status Set(size_t field, const WireTensor& tensor) {
    if (!std::exchange(fields_[field], &tensor)) return absl::OkStatus();
    return absl::InvalidArgumentError("the input '" + tensor.name + "' is given twice");
  }

  absl::StatusOr<Value> Read() const {
    if (port_.kind == Kind::kConstant && !fields_[kItself]) return swap::ConstantOf(port_);
    if (port_.kind == Kind::kConstant || port_.kind == Kind::kNumber) return Scalar();
    if (FieldsOf(port_).first == kItself) return Numbers(kItself);
    ABSL_ASSIGN_OR_RETURN(const at::Tensor values, Numbers(kValues));
    if (port_.kind == Kind::kKeyedTensor)
      return Named(KeyedTensor::Create(keys_, port_.widths, values));

    if (fields_[kLengths] && fields_[kOffsets])
      return Refuse(kOffsets, "cannot be given beside the lengths");
    const bool by_offsets = fields_[kOffsets];
    ABSL_ASSIGN_OR_RETURN(const at::Tensor bounds, Indices(by_offsets ? kOffsets : kLengths));
    at::Tensor weights;
    if (port_.weighted || fields_[kWeights]) {
      ABSL_ASSIGN_OR_RETURN(weights, Numbers(kWeights));
    }
    if (port_.kind == Kind::kKeyedJaggedTensor)
      return Features(values, bounds, by_offsets, weights);
    return Named(by_offsets ? JaggedTensor::FromOffsets(values, bounds, weights)
                            : JaggedTensor::FromLengths(values, bounds, weights));
  }

 private:
  absl::StatusOr<Value> Features(const at::Tensor& values, const at::Tensor& bounds,
                                 bool by_offsets, const at::Tensor& weights) const {
    using Kjt = KeyedJaggedTensor;
    if (fields_[kKeys] && !fields_[kKeys]->is_text()) return Refuse(kKeys, "must be of BYTES");
    const KeyList keys = fields_[kKeys] ? KeyList(fields_[kKeys]->texts) : keys_;
    if (!fields_[kStrides] && !fields_[kInverse]) {
      return Named(by_offsets ? Kjt::FromOffsets(keys, values, bounds, weights)
                              : Kjt::FromLengths(keys, values, bounds, weights));
    }
    ABSL_ASSIGN_OR_RETURN(const at::Tensor strides, Indices(kStrides));
    VariableStride stride;
    VisitIndices(strides,
                 [&](auto each) { stride.stride_per_key.assign(each.begin(), each.end()); });
    if (fields_[kInverse]) {
      ABSL_ASSIGN_OR_RETURN(stride.inverse_indices, Indices(kInverse));
    }
    return Named(by_offsets ? Kjt::FromOffsets(keys, values, bounds, weights, stride)
                            : Kjt::FromLengths(keys, values, bounds, weights, stride));
  }

  absl::StatusOr<Value> Scalar() const {
    if (const WireTensor* given = fields_[kItself]; given && given->texts.size() == 1)
      return Value(given->texts[0]);
    ABSL_ASSIGN_OR_RETURN(const at::Tensor tensor, Numbers(kItself));
    if (tensor.numel() != 1) return Refuse(kItself, "is one number, so give it the shape [1]");
    const at::Scalar number = tensor.item();
    if (number.isBoolean()) return number.toBool();
    return number.isFloatingPoint() ? Value(number.toDouble()) : Value(number.toLong());
  }

  absl::StatusOr<at::Tensor> Numbers(Field field) const {
    if (!fields_[field]) return Refuse(field, "is missing; the model's metadata lists the inputs");
    if (fields_[field]->is_text()) return Refuse(field, "must hold numbers, not BYTES");
    return fields_[field]->numbers;
  }

  absl::StatusOr<at::Tensor> Indices(Field field) const {
    ABSL_ASSIGN_OR_RETURN(at::Tensor tensor, Numbers(field));
    if (IsIndexType(tensor.scalar_type())) return tensor;
    if (at::isIntegralType(tensor.scalar_type(), /*includeBool=*/false))
      return tensor.to(at::kLong);
    return Refuse(field, "must hold integers");
  }

  template <typename Container>
  absl::StatusOr<Value> Named(absl::StatusOr<Container> container) const {
    ABSL_RETURN_IF_ERROR(container.status()).SetPrepend() << "'" << port_.name << "': ";
    return Value(*std::move(container));
  }

  absl::Status Refuse(Field field, std::string_view why) const {
    return absl::InvalidArgumentError(
        absl::StrCat("the input '", port_.name, kSuffixes[field], "' ", why));
  }

  const Port& port_;
  const KeyList& keys_;
  std::array<const WireTensor*, kFields> fields_ = {};
};

}  // namespace

InputNames::InputNames(const Signature& signature)
    : signature_(signature), ports_(swap::LeafPorts(signature.inputs)) {
  for (size_t port = 0; port < ports_.size(); ++port) {
    keys_.emplace_back(ports_[port]->keys);
    const auto [first, last] = FieldsOf(*ports_[port]);
    for (size_t field = first; field <= last; ++field) {
      const auto [entry, is_new] = places_.try_emplace(
          absl::StrCat(ports_[port]->name, kSuffixes[field]), Place{port, field});
      entry->second.is_ambiguous = !is_new;
    }
  }
}

absl::StatusOr<Arguments> InputNames::ToArguments(absl::Span<const WireTensor> inputs) const {
  std::vector<Given> given;
  given.reserve(ports_.size());
  for (const Port* port : ports_) given.emplace_back(*port, keys_[given.size()]);
  for (const WireTensor& input : inputs) {
    const auto place = places_.find(input.name);
    if (place == places_.end()) return Unknown(input.name);
    if (place->second.is_ambiguous) {
      return absl::UnimplementedError("two of the model's inputs are called '" + input.name +
                                      "'; rename one, or send nested JSON to the route 'run'");
    }
    ABSL_RETURN_IF_ERROR(given[place->second.port].Set(place->second.field, input));
  }
  Value::List leaves;
  for (const Given& port : given) {
    ABSL_ASSIGN_OR_RETURN(leaves.emplace_back(), port.Read());
  }
  return swap::RequestOf(signature_, std::move(leaves));
}

absl::Status InputNames::Unknown(const std::string& name) const {
  std::vector<std::string> names;
  for (const Port* port : ports_) {
    if (port->kind == Kind::kConstant) continue;
    const auto [first, last] = FieldsOf(*port);
    names.push_back(absl::StrCat(port->name, kSuffixes[first]));
    if (last > first) names.push_back(absl::StrCat(port->name, kSuffixes[kLengths]));
    if (port->weighted) names.push_back(absl::StrCat(port->name, kSuffixes[kWeights]));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("the model has no input '", name, "'; it takes ", absl::StrJoin(names, ", ")));
}

}  // namespace regraft::serving
