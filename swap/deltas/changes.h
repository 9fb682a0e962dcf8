#ifndef REGRAFT_SWAP_DELTAS_CHANGES_H_
#define REGRAFT_SWAP_DELTAS_CHANGES_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/embedding/row_overlay.h"
#include "regraft/swap/deltas/weight_names.h"

// A delta's tensors, held to a model's weights and made into their new values. Nothing here changes
// the model.
namespace regraft::swap {

// What a delta has under one name.
struct Given {
  std::string name;
  at::Tensor values;
  at::Tensor ids;  // Of int64, distinct and in range. Undefined if the values are the whole weight.
};

struct Change {
  // Whether the weight stays, and its new rows go into an overlay.
  bool is_overlaid() const { return weight->dense_reader.empty(); }

  const Weight* weight;
  std::vector<Given> given;  // Tied weights may be given under several names.
};

// One for each weight that the model reads and the delta names. Checks all but the values. Adds to
// `ignored` the weights of floats that the model does not read.
absl::StatusOr<std::vector<Change>> MatchChanges(const std::map<std::string, at::Tensor>& tensors,
                                                 const WeightNames& names,
                                                 std::set<std::string>& ignored);

struct NewRows {
  std::vector<RowOverlay::Row> rows;  // Distinct, and in the table's format.
  std::shared_ptr<const void> memory;
};

// For a change that is overlaid.
absl::StatusOr<NewRows> EncodeRows(const Change& change);

// For any other: a changed copy of the weight, or no tensor if it would be the same.
absl::StatusOr<at::Tensor> ChangedCopy(const Change& change);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_DELTAS_CHANGES_H_
