#include "regraft/serving/grpc/infer_proto.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serving/protocol/datatypes.h"

namespace regraft::serving::rpc {
namespace {

using Parameters = google::protobuf::RepeatedPtrField<inference::Parameter>;

absl::Status CheckParameters(const Parameters& parameters) {
  for (const inference::Parameter& parameter : parameters)
    ABSL_RETURN_IF_ERROR(CheckParameter(parameter.name()));
  return absl::OkStatus();
}

// The model narrows what is wider than it takes, so the field's own type will do.
template <typename T>
absl::StatusOr<WireTensor> ReadField(const google::protobuf::RepeatedField<T>& field,
                                     absl::Span<const int64_t> shape) {
  return ReadRaw(c10::CppTypeToScalarType<T>::value, shape,
                 {reinterpret_cast<const char*>(field.data()), field.size() * sizeof(T)});
}

absl::StatusOr<WireTensor> ReadTyped(const inference::Contents& contents, at::ScalarType dtype,
                                     absl::Span<const int64_t> shape) {
  using enum at::ScalarType;
  if (dtype == Bool) return ReadField(contents.bools(), shape);
  if (dtype == Char || dtype == Short || dtype == Int) return ReadField(contents.int32s(), shape);
  if (dtype == Long) return ReadField(contents.int64s(), shape);
  if (dtype == Byte || dtype == UInt16 || dtype == UInt32)
    return ReadField(contents.uint32s(), shape);
  if (dtype == UInt64) return ReadField(contents.uint64s(), shape);
  if (dtype == Float) return ReadField(contents.floats(), shape);
  if (dtype == Double) return ReadField(contents.doubles(), shape);
  if (dtype != Undefined)
    return absl::InvalidArgumentError("floats of 16 bits must be given as raw contents");
  ABSL_RETURN_IF_ERROR(CheckShape(shape, contents.texts_size()));
  return WireTensor{.texts = {contents.texts().begin(), contents.texts().end()}};
}

absl::StatusOr<WireTensor> ReadInput(const inference::Request& message, int index) {
  const inference::Tensor& input = message.inputs(index);
  ABSL_RETURN_IF_ERROR(CheckParameters(input.parameters()));
  ABSL_ASSIGN_OR_RETURN(const at::ScalarType dtype, ParseDatatype(input.datatype()));
  if (message.raw_inputs().empty()) return ReadTyped(input.contents(), dtype, input.shape());
  if (message.raw_inputs_size() != message.inputs_size() || input.contents().ByteSizeLong() > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("give raw contents for every input and no others, or for none; there are ",
                     message.raw_inputs_size(), " for ", message.inputs_size(), " inputs"));
  }
  return ReadRaw(dtype, input.shape(), message.raw_inputs(index));
}

}  // namespace

absl::StatusOr<InferRequest> DecodeInfer(const inference::Request& message) {
  InferRequest request;
  for (const inference::Parameter& parameter : message.parameters()) {
    if (parameter.name() != "timeout") continue;
    const inference::Parameter::Value& value = parameter.value();
    request.timeout_us =
        std::max<int64_t>(value.integer(), std::min<uint64_t>(value.unsigned_integer(), INT64_MAX));
  }
  for (int i = 0; i < message.inputs_size(); ++i) {
    const std::string& name = message.inputs(i).name();
    ABSL_ASSIGN_OR_RETURN(request.inputs.emplace_back(), ReadInput(message, i),
                          _.SetPrepend() << "the input '" << name << "': ");
    request.inputs.back().name = name;
  }
  for (const inference::Request::Output& output : message.outputs()) {
    ABSL_RETURN_IF_ERROR(CheckParameters(output.parameters()));
    request.outputs.push_back(output.name());
  }
  return request;
}

void EncodeOutputs(absl::Span<const WireTensor> outputs, inference::Answer& answer) {
  for (const WireTensor& output : outputs) {
    inference::Tensor& tensor = *answer.add_outputs();
    tensor.set_name(output.name);
    tensor.set_datatype(output.datatype());
    for (const int64_t size : output.shape()) tensor.add_shape(size);
    AppendRaw(output, *answer.add_raw_outputs());
  }
}

}  // namespace regraft::serving::rpc
