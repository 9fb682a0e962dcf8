#ifndef REGRAFT_TOOLS_CLI_RANDOM_REQUESTS_H_
#define REGRAFT_TOOLS_CLI_RANDOM_REQUESTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/swap/model.h"
#include "regraft/tools/cli/flags.h"

namespace regraft::cli {

// Requests of `batch` samples, or of the fewest that the model takes, with random floats and with
// ids drawn as the flags say. There are enough that a cache has forgotten one's rows by the time it
// comes again. A feature that no native lookup is known to read gets the id 0, with a warning.
// What is `shared` is given once.
absl::StatusOr<std::vector<Arguments>> RandomRequests(const Model& model,
                                                      std::optional<int64_t> batch,
                                                      absl::Span<const std::string> shared,
                                                      const BenchFlags& flags);

}  // namespace regraft::cli

#endif  // REGRAFT_TOOLS_CLI_RANDOM_REQUESTS_H_
