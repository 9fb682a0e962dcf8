#include "regraft/tests/fuzz/server_cases.h"

#include <fstream>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "regraft/graph/runtime/catch_exceptions.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serving/batching/joiner.h"
#include "regraft/serving/grpc/infer_proto.h"
#include "regraft/serving/http/infer_json.h"
#include "regraft/serving/http/inflate.h"
#include "regraft/serving/protocol/input_names.h"
#include "regraft/serving/protocol/outputs.h"
#include "regraft/serving/repository/model_config.h"
#include "regraft/tests/fuzz/exercise.h"
#include "simdjson.h"
#include "zlib.h"

namespace regraft::fuzz {
namespace {

using serving::InferRequest;
using serving::WireTensor;
using Tensors = std::vector<WireTensor>;

class Served {
 public:
  explicit Served(const std::string& folder)
      : folder_(folder),
        model_(Model::Load(folder + "/model.pt2", {.max_request_memory = kMemoryLimit}).value()) {}

  // The fixture's first request, with the keys of its features.
  Tensors SoundInputs() const {
    std::string line;
    std::getline(std::ifstream(folder_ + "/requests.jsonl") >> std::ws, line);
    const Value::Dict arguments =
        RequestParser(model_.module().program()).Parse(line).value().named;
    Tensors inputs = serving::ListOutputs(arguments, {}).value();
    for (WireTensor& input : inputs) input.name.erase(0, sizeof "result");
    for (const auto& [name, value] : arguments) {
      if (const auto* kjt = value.As<KeyedJaggedTensor>())
        inputs.push_back({.name = name + ".keys", .texts = kjt->keys().names()});
    }
    return inputs;
  }

  // A request that is answered alone must also be answered beside its twin, in the same shapes.
  absl::StatusOr<Tensors> Answer(const InferRequest& request) const {
    ABSL_ASSIGN_OR_RETURN(const Arguments arguments, names_.ToArguments(request.inputs));
    const std::optional<batching::Part> part =
        joiner_.ok() ? joiner_->TakeApart(arguments) : std::nullopt;
    ABSL_ASSIGN_OR_RETURN(const Value answer, model_.Run(arguments));
    ABSL_ASSIGN_OR_RETURN(Tensors outputs, serving::ListOutputs(answer, request.outputs));
    if (!part || part->samples > 100) return outputs;
    const batching::Part* twins[] = {&*part, &*part};
    ABSL_ASSIGN_OR_RETURN(const Value both, model_.Run(joiner_->Join(twins).value()));
    const Tensors again =
        serving::ListOutputs(joiner_->Split(both, twins).value()[1], request.outputs).value();
    for (size_t i = 0; i < outputs.size(); ++i) CHECK(again.at(i).shape() == outputs[i].shape());
    return outputs;
  }

 private:
  std::string folder_;
  Model model_;
  serving::InputNames names_{model_.signature()};
  absl::StatusOr<batching::Joiner> joiner_ = batching::Joiner::Create(model_);
};

using ServedPtr = std::shared_ptr<const Served>;

std::vector<ServedPtr> Models() {
  std::vector<ServedPtr> models;
  for (const char* name : {"dlrm_ir", "int32_ids_plain", "nested_io_ir", "plain_bags_plain",
                           "root_ebc_ir", "sequence_plain", "variable_stride_ir", "weighted_ir"})
    models.push_back(std::make_shared<Served>(absl::StrCat("tests/fixtures/data/", name)));
  return models;
}

// A line's end stands for the header that says where the JSON ends.
absl::Status AnswerHttp(const ServedPtr& served, std::string_view body) {
  return CatchExceptions([&]() -> absl::Status {
    const size_t end = body.find('\n');
    serving::http::AnswerForm form;
    ABSL_ASSIGN_OR_RETURN(
        const InferRequest request,
        DecodeInfer(body, end == body.npos ? std::nullopt : std::optional(absl::StrCat(end + 1)),
                    form));
    ABSL_ASSIGN_OR_RETURN(const Tensors outputs, served->Answer(request));
    ABSL_ASSIGN_OR_RETURN(serving::http::Response response,
                          EncodeInfer("model", "1", outputs, form));
    if (!response.headers.empty()) response.body.resize(std::stoul(response.headers[0].second));
    simdjson::dom::parser parser;
    CHECK(!parser.parse(response.body).error()) << response.body;
    return absl::OkStatus();
  });
}

absl::Status AnswerCompressed(const ServedPtr& served, std::string_view compressed) {
  serving::ByteBudget budget(kMemoryLimit);
  serving::ByteBudget::Hold hold(budget);
  ABSL_ASSIGN_OR_RETURN(const std::string body, serving::http::Inflate(compressed, 1 << 20, hold));
  return AnswerHttp(served, body);
}

// An answer has the form of a request, but for a name.
std::string HttpBody(const Tensors& inputs, bool is_binary) {
  serving::http::Response response =
      serving::http::EncodeInfer("model", "1", inputs, {"seven", is_binary}).value();
  if (is_binary) response.body.insert(std::stoul(response.headers[0].second), "\n");
  return absl::StrReplaceAll(
      response.body,
      {{R"("outputs")",
        absl::StrCat(R"("outputs": [], "parameters": {"timeout": 0, "binary_data_output": )",
                     is_binary ? "true" : "false", R"(}, "inputs")")}});
}

std::string Deflate(const std::string& text) {
  uLongf size = compressBound(text.size());
  std::string bytes(size, '\0');
  CHECK_EQ(compress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                    reinterpret_cast<const Bytef*>(text.data()), text.size()),
           Z_OK);
  return bytes.substr(0, size);
}

absl::Status AnswerGrpc(const ServedPtr& served, std::string_view bytes) {
  inference::Request message;
  if (!message.ParseFromString(bytes)) return absl::InvalidArgumentError("gRPC refuses this");
  return CatchExceptions([&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(const InferRequest request, serving::rpc::DecodeInfer(message));
    ABSL_ASSIGN_OR_RETURN(const Tensors outputs, served->Answer(request));
    inference::Answer answer;
    serving::rpc::EncodeOutputs(outputs, answer);
    CHECK(inference::Answer().ParseFromString(answer.SerializeAsString()));
    return absl::OkStatus();
  });
}

void AddTyped(const WireTensor& input, inference::Contents& contents) {
  for (const std::string& text : input.texts) contents.add_texts(text);
  if (input.is_text()) return;
  for (const at::Tensor& element : input.numbers.reshape(-1).unbind()) {
    if (input.datatype() == "FP32") contents.add_floats(element.item<float>());
    if (input.datatype() == "FP64") contents.add_doubles(element.item<double>());
    if (input.datatype() == "INT64") contents.add_int64s(element.item<int64_t>());
    if (input.datatype() == "INT32") contents.add_int32s(element.item<int32_t>());
    if (input.datatype() == "BOOL") contents.add_bools(element.item<bool>());
  }
}

std::string GrpcMessage(const Tensors& inputs, bool is_raw) {
  inference::Answer encoded;
  serving::rpc::EncodeOutputs(inputs, encoded);
  inference::Request message;
  message.add_parameters()->set_name("timeout");
  *message.mutable_inputs() = encoded.outputs();
  if (is_raw) *message.mutable_raw_inputs() = encoded.raw_outputs();
  for (int i = 0; !is_raw && i < message.inputs_size(); ++i)
    AddTyped(inputs[i], *message.mutable_inputs(i)->mutable_contents());
  return message.SerializeAsString();
}

}  // namespace

std::vector<Case> HttpInferCases() {
  const std::vector<ServedPtr> models = Models();
  std::vector<Case> cases = {{Deflate(HttpBody(models[0]->SoundInputs(), true)),
                              std::bind_front(AnswerCompressed, models[0])}};
  for (const ServedPtr& served : models) {
    for (const bool is_binary : {false, true})
      cases.push_back(
          {HttpBody(served->SoundInputs(), is_binary), std::bind_front(AnswerHttp, served)});
  }
  return cases;
}

std::vector<Case> GrpcInferCases() {
  std::vector<Case> cases;
  for (const ServedPtr& served : Models()) {
    for (const bool is_raw : {false, true})
      cases.push_back(
          {GrpcMessage(served->SoundInputs(), is_raw), std::bind_front(AnswerGrpc, served)});
  }
  return cases;
}

std::vector<Case> ServerConfigCases() {
  return {{serving::ReadModelConfig("tests/format/v1_additions/server_config.json").value(),
           [](std::string_view json) { return serving::ParseModelConfig(json).status(); }}};
}

}  // namespace regraft::fuzz
