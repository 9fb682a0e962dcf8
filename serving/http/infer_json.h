#ifndef REGRAFT_SERVING_HTTP_INFER_JSON_H_
#define REGRAFT_SERVING_HTTP_INFER_JSON_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/serving/http/messages.h"
#include "regraft/serving/protocol/infer_request.h"

// The body of an inference request or its answer: JSON, and then any tensors that are binary.
namespace regraft::serving::http {

// How the client wants its answer.
struct AnswerForm {
  std::string id;
  bool is_binary = false;
  std::vector<bool> is_each_binary;  // For each output that it names.
};

// `json_length` is the header that says where the JSON ends.
absl::StatusOr<InferRequest> DecodeInfer(std::string_view body,
                                         const std::optional<std::string>& json_length,
                                         AnswerForm& form);

absl::StatusOr<Response> EncodeInfer(std::string_view model, std::string_view version,
                                     absl::Span<const WireTensor> outputs, const AnswerForm& form);

}  // namespace regraft::serving::http

#endif  // REGRAFT_SERVING_HTTP_INFER_JSON_H_
