#ifndef REGRAFT_SWAP_FILE_SNAPSHOT_H_
#define REGRAFT_SWAP_FILE_SNAPSHOT_H_

#include <map>
#include <set>
#include <string>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/serializer.h"
#include "regraft/swap/file/graph_uses.h"

namespace regraft::swap {

// The part of a module tree that its graph can reach, by dotted name: the weights that the graph
// reads, and the modules that it calls with everything below them.
struct Snapshot {
  GraphUses uses;
  std::set<std::string> modules;
  std::map<std::string, std::string> metadata;  // Of those modules that must be rebuilt.
  std::map<std::string, at::Tensor> weights;    // Shared with the tree, and all on the CPU.
};

// Describes the modules that SerializeModules would, but leaves the tree as it is.
absl::StatusOr<Snapshot> TakeSnapshot(const Program& program, const Serializer& serializer);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_SNAPSHOT_H_
