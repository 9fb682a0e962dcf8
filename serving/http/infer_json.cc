#include "regraft/serving/http/infer_json.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/json/json_writer.h"
#include "regraft/serialization/requests/json_tensors.h"
#include "regraft/serialization/requests/parse_json.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/serving/protocol/datatypes.h"

namespace regraft::serving::http {
namespace {

namespace dom = simdjson::dom;
using request::Element;

// Fields that are not the protocol's are passed over, since clients add their own.
class Object {
 public:
  static absl::StatusOr<Object> Of(Element json) {
    dom::object fields;
    if (json.get(fields)) return request::Expected("an object", json);
    ABSL_RETURN_IF_ERROR(request::CheckFields(fields));
    return Object(fields);
  }

  Object() = default;

  // Leaves `value` as it is if the field is missing or null.
  template <typename T>
  absl::Status Read(std::string_view key, std::string_view wanted, T& value) const {
    const std::optional<Element> field = Find(key);
    if (!field || !field->get(value)) return absl::OkStatus();
    return absl::StatusBuilder(request::Expected(wanted, *field)).SetPrepend()
           << "'" << key << "': ";
  }

  template <typename T>
  absl::StatusOr<T> Need(std::string_view key, std::string_view wanted) const {
    if (!Find(key))
      return absl::InvalidArgumentError(absl::StrCat("'", key, "' is missing; it is ", wanted));
    T value = {};
    ABSL_RETURN_IF_ERROR(Read(key, wanted, value));
    return value;
  }

  std::optional<Element> Find(std::string_view key) const {
    return fields_ ? request::FindField(*fields_, key) : std::nullopt;
  }

  absl::StatusOr<Object> Parameters() const {
    const std::optional<Element> field = Find("parameters");
    if (!field) return Object();
    ABSL_ASSIGN_OR_RETURN(Object parameters, Of(*field), _.SetPrepend() << "'parameters': ");
    for (const auto [name, value] : *parameters.fields_) ABSL_RETURN_IF_ERROR(CheckParameter(name));
    return parameters;
  }

 private:
  explicit Object(dom::object fields) : fields_(fields) {}

  std::optional<dom::object> fields_;
};

absl::StatusOr<WireTensor> ReadData(Element data, at::ScalarType dtype,
                                    const std::vector<int64_t>& shape) {
  WireTensor tensor;
  if (dtype == at::ScalarType::Undefined) {
    dom::array items;
    if (data.get(items)) return request::Expected("an array of strings", data);
    for (const Element item : items) {
      if (!item.is_string()) return request::Expected("a string", item);
      tensor.texts.emplace_back(item.get_string().value_unsafe());
    }
    ABSL_RETURN_IF_ERROR(CheckShape(shape, std::ssize(tensor.texts)));
    return tensor;
  }
  if (data.is_object()) return request::Expected("an array", data);
  ABSL_ASSIGN_OR_RETURN(const at::Tensor numbers, request::ReadTensor(data, dtype));
  ABSL_RETURN_IF_ERROR(CheckShape(shape, numbers.numel()));
  const bool has_shape = numbers.sizes() == at::IntArrayRef(shape);
  if (numbers.dim() > 1 && !has_shape && numbers.numel() > 0) {
    return absl::InvalidArgumentError(
        "the data is nested otherwise than the shape says; nest it so, or give it flat");
  }
  tensor.numbers = has_shape ? numbers : numbers.view(shape);
  return tensor;
}

// Takes what is binary from the front of `binary`.
absl::StatusOr<WireTensor> ReadInput(const Object& input, std::string_view& binary) {
  ABSL_ASSIGN_OR_RETURN(const auto datatype, input.Need<std::string_view>("datatype", "a string"));
  ABSL_ASSIGN_OR_RETURN(const at::ScalarType dtype, ParseDatatype(datatype));
  ABSL_ASSIGN_OR_RETURN(const auto sizes, input.Need<dom::array>("shape", "an array of sizes"));
  std::vector<int64_t> shape;
  for (const Element size : sizes) {
    ABSL_ASSIGN_OR_RETURN(shape.emplace_back(), request::ReadInt(size),
                          _.SetPrepend() << "'shape': ");
  }
  ABSL_ASSIGN_OR_RETURN(const Object parameters, input.Parameters());
  const std::optional<Element> data = input.Find("data");
  if (data.has_value() == parameters.Find("binary_data_size").has_value()) {
    return absl::InvalidArgumentError("give either 'data' or the parameter 'binary_data_size'");
  }
  if (data) return ReadData(*data, dtype, shape);
  ABSL_ASSIGN_OR_RETURN(const auto size,
                        parameters.Need<uint64_t>("binary_data_size", "a number of bytes"));
  if (size > binary.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'binary_data_size' is ", size, ", but only ", binary.size(),
        " bytes are left after the JSON, whose length is in the header ", kJsonLengthHeader));
  }
  return ReadRaw(dtype, shape, std::exchange(binary, binary.substr(size)).substr(0, size));
}

absl::Status ReadInputs(const Object& root, std::string_view binary, InferRequest& request) {
  ABSL_ASSIGN_OR_RETURN(
      const auto inputs,
      root.Need<dom::array>("inputs",
                            "an array of tensors, unless the request is for the route 'run'"));
  for (const Element json : inputs) {
    ABSL_ASSIGN_OR_RETURN(const Object input, Object::Of(json), _.SetPrepend() << "'inputs': ");
    ABSL_ASSIGN_OR_RETURN(const auto name, input.Need<std::string_view>("name", "an input's name"));
    ABSL_ASSIGN_OR_RETURN(request.inputs.emplace_back(), ReadInput(input, binary),
                          _.SetPrepend() << "the input '" << name << "': ");
    request.inputs.back().name = name;
  }
  if (binary.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "the last ", binary.size(), " bytes of the body belong to no input's 'binary_data_size'"));
}

absl::Status ReadOutputs(const Object& root, InferRequest& request, AnswerForm& form) {
  if (!root.Find("outputs")) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto outputs, root.Need<dom::array>("outputs", "an array"));
  for (const Element json : outputs) {
    ABSL_ASSIGN_OR_RETURN(const Object output, Object::Of(json), _.SetPrepend() << "'outputs': ");
    ABSL_ASSIGN_OR_RETURN(const auto name,
                          output.Need<std::string_view>("name", "an output's name"));
    ABSL_ASSIGN_OR_RETURN(const Object parameters, output.Parameters());
    bool is_binary = form.is_binary;
    ABSL_RETURN_IF_ERROR(parameters.Read("binary_data", "true or false", is_binary));
    request.outputs.emplace_back(name);
    form.is_each_binary.push_back(is_binary);
  }
  return absl::OkStatus();
}

absl::Status WriteData(const WireTensor& output, JsonWriter& json) {
  if (output.is_text() || output.numbers.numel() == 0) {
    json.Array(output.texts);
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const std::string data, ToJson(output.numbers.view(-1), JsonStyle::kBrief));
  json.Raw(data);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<InferRequest> DecodeInfer(std::string_view body,
                                         const std::optional<std::string>& json_length,
                                         AnswerForm& form) {
  size_t length = body.size();
  if (json_length && (!absl::SimpleAtoi(*json_length, &length) || length > body.size())) {
    return absl::InvalidArgumentError(absl::StrCat("the header ", kJsonLengthHeader,
                                                   " must be a number of bytes within the body's ",
                                                   body.size()));
  }
  dom::parser parser;
  ABSL_ASSIGN_OR_RETURN(const Element json, request::ParseJson(body.substr(0, length), parser));
  ABSL_ASSIGN_OR_RETURN(const Object root, Object::Of(json));
  ABSL_ASSIGN_OR_RETURN(const Object parameters, root.Parameters());
  InferRequest request;
  std::string_view id;
  ABSL_RETURN_IF_ERROR(root.Read("id", "a string", id));
  form.id = id;
  ABSL_RETURN_IF_ERROR(
      parameters.Read("timeout", "a whole number of microseconds", request.timeout_us));
  ABSL_RETURN_IF_ERROR(parameters.Read("binary_data_output", "true or false", form.is_binary));
  ABSL_RETURN_IF_ERROR(ReadInputs(root, body.substr(length), request));
  ABSL_RETURN_IF_ERROR(ReadOutputs(root, request, form));
  return request;
}

absl::StatusOr<Response> EncodeInfer(std::string_view model, std::string_view version,
                                     absl::Span<const WireTensor> outputs, const AnswerForm& form) {
  JsonWriter json;
  std::string binary;
  bool has_binary = false;
  absl::Status status;
  const auto write = [&](const WireTensor& output, bool is_binary) {
    json.Key("name").Write(output.name);
    json.Key("datatype").Write(output.datatype());
    json.Key("shape").Array(output.shape());
    if (!is_binary) return status.Update(WriteData(output, json.Key("data")));
    const size_t start = binary.size();
    AppendRaw(output, binary);
    has_binary = true;
    json.Key("parameters").Object([&] {
      json.Key("binary_data_size").Write(binary.size() - start);
    });
  };
  json.Object([&] {
    json.Key("model_name").Write(model);
    json.Key("model_version").Write(version);
    if (!form.id.empty()) json.Key("id").Write(form.id);
    json.Key("outputs").Array([&] {
      for (size_t i = 0; i < outputs.size(); ++i) {
        json.Object([&] {
          write(outputs[i], form.is_each_binary.empty() ? form.is_binary : form.is_each_binary[i]);
        });
      }
    });
  });
  ABSL_RETURN_IF_ERROR(status);
  Response response{.body = std::move(json).Finish()};
  if (!has_binary) return response;
  response.content_type = "application/octet-stream";
  response.headers = {{kJsonLengthHeader, absl::StrCat(response.body.size())}};
  response.body += binary;
  return response;
}

}  // namespace regraft::serving::http
