#ifndef REGRAFT_SERIALIZATION_GRAPH_JSON_GRAPH_JSON_H_
#define REGRAFT_SERIALIZATION_GRAPH_JSON_GRAPH_JSON_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/ir/graph.h"

namespace regraft {

struct WeightDescriptor {
  std::string dtype;  // By torch's name: "float32".
  std::vector<int64_t> shape;
  std::vector<int64_t> stride;
  bool requires_grad = false;
  bool is_quantized = false;
};

// By dotted name from the root.
using WeightDescriptors = std::map<std::string, WeightDescriptor, std::less<>>;

// The `{"modules", "weights", "nodes"}` document that torch.fx wrote for accelerator back ends,
// with each node's lowering info merged into its object. An entry whose key the format itself uses
// is an error. `graph` must be valid. docs/lowering.md describes the format.
//
// A called module's document lists those of `weights` that are under its path. An attribute that
// `weights` lacks is described by its type.
absl::StatusOr<std::string> ToGraphJson(const ir::Graph& graph,
                                        const WeightDescriptors& weights = {});

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_GRAPH_JSON_GRAPH_JSON_H_
