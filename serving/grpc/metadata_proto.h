#ifndef REGRAFT_SERVING_GRPC_METADATA_PROTO_H_
#define REGRAFT_SERVING_GRPC_METADATA_PROTO_H_

#include "absl/types/span.h"
#include "inference.pb.h"
#include "regraft/serving/repository/repository.h"

namespace regraft::serving::rpc {

// These two need the model's metadata to be OK.
void Describe(const ServedModel& model, inference::ModelFacts& facts);
void Describe(const ServedModel& model, inference::ConfigAnswer& answer);

void Describe(absl::Span<const Repository::Entry> entries, bool only_ready,
              inference::Index& index);

}  // namespace regraft::serving::rpc

#endif  // REGRAFT_SERVING_GRPC_METADATA_PROTO_H_
