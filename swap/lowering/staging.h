#ifndef REGRAFT_SWAP_LOWERING_STAGING_H_
#define REGRAFT_SWAP_LOWERING_STAGING_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/swap/lowering/padding_plan.h"

// Moves a request's leaves into buffers of fixed shape, and an answer's out of them. Both functions
// let libtorch's exceptions through.
namespace regraft::swap {

struct StagedRequest {
  Value::List leaves;
  int64_t batch = 0;  // How many samples are real.
};

// `leaves` has one entry for each of the plan's inputs, of the exported rank. None is written to.
absl::StatusOr<StagedRequest> Stage(const PaddingPlan& plan, Value::List leaves);

// Keeps the first `batch` samples in each of the plan's outputs.
absl::StatusOr<Value::List> CutBack(const PaddingPlan& plan, int64_t batch, Value::List leaves);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_LOWERING_STAGING_H_
