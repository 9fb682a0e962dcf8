#ifndef REGRAFT_SWAP_PASSES_JAGGED_INPUTS_H_
#define REGRAFT_SWAP_PASSES_JAGGED_INPUTS_H_

#include <array>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ir/signature.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {

// The keyed jagged tensors among an unlifted graph's inputs.
class JaggedInputs {
 public:
  struct Input {
    ir::Value* field(JaggedField which) const { return fields[static_cast<size_t>(which)]; }

    std::vector<std::string> keys;
    std::array<ir::Value*, 6> fields = {};  // Null where absent.
  };

  JaggedInputs(const ir::Graph& graph, const ir::Interface& interface) {
    const std::vector<ir::Value*> leaves = graph.Inputs();
    if (leaves.size() != interface.inputs.CountLeaves()) return;
    ForEachKeyedJagged(interface.inputs, [&](const ir::TreeSpec& spec, size_t first) {
      Input& input = inputs_.emplace_back(spec.keys);
      for (size_t i = 0; i < input.fields.size(); ++i) {
        if (const auto leaf = LeafOf(spec, JaggedField(i))) input.fields[i] = leaves[first + *leaf];
      }
      for (const JaggedField bounds : {JaggedField::kLengths, JaggedField::kOffsets}) {
        if (input.field(bounds)) by_bounds_[input.field(bounds)] = inputs_.size() - 1;
      }
    });
  }

  // The input whose lengths, or whose offsets, `bounds` is. Null if there is none.
  const Input* WithBounds(const ir::Value* bounds) const {
    const auto found = by_bounds_.find(bounds);
    return found == by_bounds_.end() ? nullptr : &inputs_[found->second];
  }

 private:
  std::vector<Input> inputs_;
  absl::flat_hash_map<const ir::Value*, size_t> by_bounds_;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_PASSES_JAGGED_INPUTS_H_
