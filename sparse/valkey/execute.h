#ifndef REGRAFT_SPARSE_VALKEY_EXECUTE_H_
#define REGRAFT_SPARSE_VALKEY_EXECUTE_H_

#include <chrono>
#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "regraft/sparse/valkey/commands.h"
#include "regraft/sparse/valkey/connection.h"
#include "regraft/sparse/valkey/topology.h"

namespace regraft::valkey {

enum class Durability {
  kNone,
  kReplicated,  // A command counts as done once every replica of its node has it.
};

// Takes the number of a command and its reply, which is not an error.
using ResultHandler = absl::FunctionRef<absl::Status(size_t, const redisReply&)>;

// Runs `commands` in rounds. A round is one pipeline to each node, with all nodes in flight at
// once. Whatever was redirected, turned away for now or left unanswered goes into the next round,
// until `timeout` has passed. So commands must be safe to repeat and to reorder.
absl::Status Execute(Topology& topology, const Commands& commands, Durability durability,
                     std::chrono::milliseconds timeout, ResultHandler on_result);

}  // namespace regraft::valkey

#endif  // REGRAFT_SPARSE_VALKEY_EXECUTE_H_
