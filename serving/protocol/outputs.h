#ifndef REGRAFT_SERVING_PROTOCOL_OUTPUTS_H_
#define REGRAFT_SERVING_PROTOCOL_OUTPUTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/serving/protocol/wire_tensor.h"

namespace regraft::serving {

// An answer as named tensors: those that are `wanted`, in that order, or else all. None has none.
absl::StatusOr<std::vector<WireTensor>> ListOutputs(const Value& answer,
                                                    absl::Span<const std::string> wanted);

}  // namespace regraft::serving

#endif  // REGRAFT_SERVING_PROTOCOL_OUTPUTS_H_
