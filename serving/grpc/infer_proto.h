#ifndef REGRAFT_SERVING_GRPC_INFER_PROTO_H_
#define REGRAFT_SERVING_GRPC_INFER_PROTO_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "inference.pb.h"
#include "regraft/serving/protocol/infer_request.h"

namespace regraft::serving::rpc {

absl::StatusOr<InferRequest> DecodeInfer(const inference::Request& message);

// Always raw, since `tritonclient` reads nothing else.
void EncodeOutputs(absl::Span<const WireTensor> outputs, inference::Answer& answer);

}  // namespace regraft::serving::rpc

#endif  // REGRAFT_SERVING_GRPC_INFER_PROTO_H_
