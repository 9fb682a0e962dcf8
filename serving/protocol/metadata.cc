#include "regraft/serving/protocol/metadata.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/swap/signature/text.h"

namespace regraft::serving {
namespace {

using Axis = Signature::Axis;
using Port = Signature::Port;

// For an export with no bound of its own. Clients only compare their batch with it.
constexpr int64_t kAdvertisedBatch = 1 << 16;

int64_t LengthOf(const Axis& axis, int64_t times = 1) {
  int64_t length = 0;
  const bool is_known =
      axis.kind == Axis::Kind::kFixed && !__builtin_mul_overflow(axis.constant, times, &length);
  return is_known ? length : -1;
}

bool HasBatchFirst(const Port* port) {
  if (port->kind != Port::Kind::kTensor) return port->kind == Port::Kind::kConstant;
  return !port->shape.empty() && port->shape[0].kind == Axis::Kind::kBatch &&
         port->shape[0].scale == 1 && port->shape[0].constant == 0;
}

std::string JsonArray(const auto& items) {
  JsonWriter json;
  json.Array(items);
  return std::move(json).Finish();
}

void AppendTensors(const Port& port, std::vector<Metadata::Tensor>& tensors) {
  const auto add = [&](std::string_view suffix, c10::ScalarType dtype, std::vector<int64_t> shape) {
    const Datatype* datatype = dtype == c10::ScalarType::Undefined ? nullptr : DatatypeOf(dtype);
    tensors.push_back({absl::StrCat(port.name, suffix), datatype, std::move(shape)});
  };
  std::vector<int64_t> shape;
  for (const Axis& axis : port.shape) shape.push_back(LengthOf(axis));
  if (port.kind == Port::Kind::kNumber) return add("", port.dtype, {1});
  if (port.kind == Port::Kind::kTensor) return add("", port.dtype, shape);
  add(".values", port.dtype, shape);
  tensors.back().keys = port.keys;
  tensors.back().widths = port.widths;
  if (port.kind == Port::Kind::kKeyedTensor) return;
  const int64_t keys = port.kind == Port::Kind::kJaggedTensor ? 1 : std::ssize(port.keys);
  add(".lengths", port.lengths_dtype, {port.variable_stride ? -1 : LengthOf(port.count, keys)});
  if (port.weighted) add(".weights", c10::kFloat, {shape.empty() ? -1 : shape[0]});
}

absl::StatusOr<std::vector<Metadata::Tensor>> ListTensors(
    absl::Span<const Port* const> ports, std::map<std::string, std::string>& parameters) {
  std::vector<Metadata::Tensor> tensors;
  for (const Port* port : ports) {
    if (port->kind == Port::Kind::kConstant || port->kind == Port::Kind::kAny) continue;
    AppendTensors(*port, tensors);
    if (!port->keys.empty()) parameters[port->name + ".keys"] = JsonArray(port->keys);
    if (!port->widths.empty()) parameters[port->name + ".widths"] = JsonArray(port->widths);
  }
  const auto odd = std::ranges::find(tensors, nullptr, &Metadata::Tensor::datatype);
  if (odd == tensors.end()) return tensors;
  return absl::UnimplementedError("the protocol has no datatype for '" + odd->name +
                                  "'; cast it in the model, and export again");
}

}  // namespace

absl::StatusOr<Metadata> DescribeModel(const Signature& signature, const Labels& labels) {
  const std::vector<const Port*> inputs = swap::LeafPorts(signature.inputs);
  const std::vector<const Port*> outputs = swap::LeafPorts({&signature.output, 1});
  Metadata metadata;
  if (labels.version) metadata.properties["version"] = *labels.version;
  for (const auto& [name, text] : labels.by_name) metadata.properties["label:" + name] = text;
  metadata.parameters = metadata.properties;
  ABSL_ASSIGN_OR_RETURN(metadata.inputs, ListTensors(inputs, metadata.parameters));
  ABSL_ASSIGN_OR_RETURN(metadata.outputs, ListTensors(outputs, metadata.parameters));
  if (signature.batch && std::ranges::all_of(inputs, HasBatchFirst) &&
      std::ranges::all_of(outputs, HasBatchFirst)) {
    metadata.max_batch_size =
        std::min<int64_t>(signature.batch->max.value_or(kAdvertisedBatch), INT32_MAX);
  }
  return metadata;
}

}  // namespace regraft::serving
