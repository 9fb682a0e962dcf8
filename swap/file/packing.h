#ifndef REGRAFT_SWAP_FILE_PACKING_H_
#define REGRAFT_SWAP_FILE_PACKING_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ATen/core/Tensor.h"
#include "regraft/serialization/model_file/header.h"
#include "regraft/swap/file/conversions.h"
#include "regraft/swap/file/snapshot.h"

namespace regraft::swap {

// How weights are laid out in a file's blocks.
struct Packing {
  struct Block {
    std::string name;  // Of the first weight in it.
    uint64_t size = 0;
    // Bytes as they are; or a tensor's elements, in row-major order; or converted rows.
    std::variant<std::string_view, at::Tensor, const Conversion*> source;
  };

  std::vector<Block> blocks;
  std::vector<model_file::TensorEntry> tensors;
  std::map<std::string, uint32_t> tensor_of;  // By the weight's name.
};

// Weights that overlap in memory share a block. One with gaps that no other weight fills is stored
// without them. Dimensions keep their order in memory, which a traced `view` may rely on.
//
// The result refers to both arguments, and does not depend on where the weights are.
Packing Pack(const Snapshot& snapshot, const std::vector<Conversion>& conversions);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_PACKING_H_
