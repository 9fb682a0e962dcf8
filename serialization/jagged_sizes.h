#ifndef REGRAFT_SERIALIZATION_JAGGED_SIZES_H_
#define REGRAFT_SERIALIZATION_JAGGED_SIZES_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/ir/size_names.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft {

// What a jagged tensor counts, keyed or not, as the sizes of its leaves give it.
struct JaggedSizes {
  JaggedSizes(const ir::TreeSpec& spec, absl::Span<const ir::Type> leaves) {
    using Op = ir::SizeExpr::Op;
    const auto size = [&](JaggedField field, size_t dimension = 0) {
      const std::optional<size_t> leaf = LeafOf(spec, field);
      const bool has_it = leaf && dimension < leaves[*leaf].sizes.size();
      return has_it ? leaves[*leaf].sizes[dimension] : ir::SizeExpr();
    };
    values = size(JaggedField::kValues);
    weights = size(JaggedField::kWeights);
    bags = size(JaggedField::kLengths);
    if (!bags.known()) bags = ir::SizeExpr::Apply(Op::kAdd, {size(JaggedField::kOffsets), -1});
    const int64_t keys = spec.type == kKeyedJaggedTensorSpec ? std::ssize(spec.keys) : 1;
    batch = LeafOf(spec, JaggedField::kStrides) ? size(JaggedField::kInverseIndices, 1)
                                                : ir::SizeExpr::Apply(Op::kFloorDiv, {bags, keys});
  }

  ir::SizeExpr values, weights, bags, batch;
};

// The `ir::ContainerSizes` of TorchRec's containers.
inline std::vector<ir::NamedSize> NameJaggedSizes(const ir::TreeSpec& spec,
                                                  absl::Span<const ir::Type> leaves) {
  const bool is_keyed = spec.type == kKeyedJaggedTensorSpec;
  if (!is_keyed && spec.type != kJaggedTensorSpec) return {};
  const JaggedSizes sizes(spec, leaves);
  return {{sizes.batch, "the batch size of"},
          {sizes.bags, "the number of bags in"},
          {sizes.values, is_keyed ? "the number of ids in" : "the number of values in"},
          {sizes.weights, "the number of weights in"}};
}

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_JAGGED_SIZES_H_
