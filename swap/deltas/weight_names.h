#ifndef REGRAFT_SWAP_DELTAS_WEIGHT_NAMES_H_
#define REGRAFT_SWAP_DELTAS_WEIGHT_NAMES_H_

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/sparse/embedding/embedding_table.h"
#include "regraft/swap/deltas/lineage.h"

namespace regraft::swap {

// Values that a model reads, under however many names they are tied.
struct Weight {
  at::Tensor tensor;
  std::vector<std::string> buffers;     // Their dotted paths in the module tree.
  std::optional<EmbeddingTable> table;  // If a native lookup reads them.
  std::string dense_reader;             // One of `buffers` that anything else reads, if any.
  std::string obstacle;                 // Another weight that keeps these from changing, if any.
};

absl::Status CannotChange(std::string_view name, std::string_view other);

// Finds a model's weights by their names in the `state_dict`.
//
// Swapping gives some weights new names, and saving drops those that nothing reads. So while the
// export's weights are still there, each that is not read gets an alias for whichever weight has
// its memory. The aliases go with the model from then on.
class WeightNames {
 public:
  WeightNames(const Program& program, const Lineage& lineage);
  WeightNames(const WeightNames&) = delete;
  WeightNames& operator=(const WeightNames&) = delete;

  bool Has(std::string_view name) const { return read_.contains(name) || aliases_.contains(name); }

  // Null for a weight that the model has no use for. An error for one that it lacks, or reads only
  // as a part of another.
  absl::StatusOr<const Weight*> Find(std::string_view name) const;

  const model_file::Aliases& aliases() const { return aliases_; }

 private:
  class Builder;

  absl::Status Unknown(std::string_view name) const;

  std::deque<Weight> weights_;
  std::map<std::string, Weight*, std::less<>> read_;  // By each of their buffers.
  model_file::Aliases aliases_;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_WEIGHT_NAMES_H_
