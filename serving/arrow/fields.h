#ifndef REGRAFT_SERVING_ARROW_FIELDS_H_
#define REGRAFT_SERVING_ARROW_FIELDS_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/serving/arrow/cell_reader.h"
#include "regraft/serving/arrow/column.h"
#include "regraft/swap/samples/sample_layout.h"
#include "regraft/swap/signature/signature.h"

// Which columns a model's arguments come from.
namespace regraft::columns {

// What one column gives: a tensor, a feature's ids or their weights, or a keyed tensor's key.
struct Field {
  // What its column may be called, the whole path first: "batch.sparse.user", "sparse.user",
  // "user".
  std::vector<std::string> names;
  size_t input = 0;  // Among the signature's LeafPorts.
  bool is_weights = false;
  CellShape shape;
  // The columns that were named for it instead. Several lie side by side along its first axis that
  // is longer than 1.
  std::vector<std::string> gathered;
};

// In the order of the inputs, and of each one's keys. Weights follow their ids.
absl::StatusOr<std::vector<Field>> ListFields(
    const Signature& signature, absl::Span<const swap::Placement> placements,
    const std::map<std::string, std::vector<std::string>>& gather);

// For each field, its columns.
using Sources = std::vector<std::vector<Column>>;

absl::StatusOr<Sources> FindSources(absl::Span<const Field> fields, const ArrowSchema& schema);

// The axis of the field's cell along which several columns are gathered.
size_t GatheredAxis(const Field& field);

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_FIELDS_H_
