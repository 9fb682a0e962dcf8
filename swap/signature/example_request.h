#ifndef REGRAFT_SWAP_SIGNATURE_EXAMPLE_REQUEST_H_
#define REGRAFT_SWAP_SIGNATURE_EXAMPLE_REQUEST_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/value.h"
#include "regraft/swap/signature/signature.h"

namespace regraft::swap {

// A request that fits the signature, as a dict of its arguments. Every id in it is 0, which all
// tables have. Its sizes are the signature's examples, but with `batch` it has that many samples,
// and the numbers of bags and ids keep up with them.
absl::StatusOr<Value> ExampleRequest(const Signature& signature,
                                     std::optional<int64_t> batch = std::nullopt);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_EXAMPLE_REQUEST_H_
