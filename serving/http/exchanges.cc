#include "regraft/serving/http/exchanges.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "regraft/serialization/requests/request_parser.h"
#include "regraft/serialization/requests/value_json.h"
#include "regraft/serving/http/infer_json.h"
#include "regraft/serving/http/inflate.h"
#include "regraft/serving/protocol/outputs.h"

namespace regraft::serving::http {
namespace {

// About a hundred microseconds of parsing.
constexpr size_t kSlowBytes = 32 << 10;

class HttpExchange : public Exchange {
 public:
  HttpExchange(Request request, size_t max_body, Respond respond)
      : request_(std::move(request)), max_body_(max_body), respond_(std::move(respond)) {}

  bool is_slow_to_decode() const override {
    return !request_.content_encoding.empty() || request_.body.size() > kSlowBytes;
  }

  bool has_company() const override { return request_.has_company; }

  void Finish(const absl::Status& status) override {
    if (!status.ok()) return respond_(ErrorResponse(status));
    response_.hold = std::move(request_.hold);
    respond_(std::move(response_));
  }

 protected:
  absl::StatusOr<std::string> TakeBody() {
    std::string body = std::move(request_.body);
    if (request_.content_encoding.empty()) return body;
    return Inflate(body, max_body_, request_.hold);
  }

  Request request_;
  Response response_;

 private:
  size_t max_body_;
  Respond respond_;
};

class Infer final : public HttpExchange {
 public:
  using HttpExchange::HttpExchange;

  absl::StatusOr<Decoded> Decode(const ServedModel& model) override {
    ABSL_ASSIGN_OR_RETURN(const std::string body, TakeBody());
    ABSL_ASSIGN_OR_RETURN(InferRequest request, DecodeInfer(body, request_.json_length, form_));
    wanted_ = std::exchange(request.outputs, {});
    return Bind(request, model, request_.hold);
  }

  absl::Status Encode(const ServedModel& model, const Value& answer) override {
    ABSL_ASSIGN_OR_RETURN(const std::vector<WireTensor> outputs, ListOutputs(answer, wanted_));
    ABSL_ASSIGN_OR_RETURN(response_, EncodeInfer(model.name(), model.version(), outputs, form_));
    return request_.hold.Grow(response_.body.size());
  }

 private:
  std::vector<std::string> wanted_;
  AnswerForm form_;
};

class Run final : public HttpExchange {
 public:
  using HttpExchange::HttpExchange;

  absl::StatusOr<Decoded> Decode(const ServedModel& model) override {
    ABSL_ASSIGN_OR_RETURN(const std::string body, TakeBody());
    ABSL_RETURN_IF_ERROR(request_.hold.Grow(2 * body.size()));  // About what its tensors take.
    ABSL_ASSIGN_OR_RETURN(Arguments arguments,
                          RequestParser(model.model().module().program()).Parse(body));
    return Decoded{std::move(arguments), body.size()};
  }

  absl::Status Encode(const ServedModel& model, const Value& answer) override {
    ABSL_ASSIGN_OR_RETURN(response_.body, ToJson(answer));
    response_.body += '\n';
    response_.headers = {{"Regraft-Model-Version", model.version()}};
    return request_.hold.Grow(response_.body.size());
  }
};

}  // namespace

std::shared_ptr<Exchange> InferExchange(Request request, size_t max_body, Respond respond) {
  return std::make_shared<Infer>(std::move(request), max_body, std::move(respond));
}

std::shared_ptr<Exchange> RunExchange(Request request, size_t max_body, Respond respond) {
  return std::make_shared<Run>(std::move(request), max_body, std::move(respond));
}

}  // namespace regraft::serving::http
