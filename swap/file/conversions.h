#ifndef REGRAFT_SWAP_FILE_CONVERSIONS_H_
#define REGRAFT_SWAP_FILE_CONVERSIONS_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/module.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/sparse/embedding/embedding_table.h"
#include "regraft/sparse/kernels/row_encoding.h"
#include "regraft/swap/deltas/lineage.h"
#include "regraft/swap/file/snapshot.h"
#include "regraft/swap/save_options.h"

namespace regraft::swap {

// Rows that are to be saved in another format, in a store, or with those of deltas. Several tables
// may share them.
struct Conversion {
  EmbeddingTable table;
  RowEncoding encoding;
  std::string store_key;  // Empty for rows that go into the file.
  const RowOverlay* overlay = nullptr;
  std::vector<std::string> table_names;   // As "path.name".
  std::vector<std::string> weight_names;  // Of the same tables.
};

struct ConversionPlan {
  std::vector<Conversion> conversions;
  std::map<std::string, std::string> not_converted;  // As in SaveReport.
};

// Chooses the tables' formats and places. In `snapshot`, which is of `program`, the lookups get the
// metadata that they will need, and the weights that are to be converted are removed. To
// publish, it reads all the weights in `pass`.
absl::StatusOr<ConversionPlan> PlanConversions(const Program& program, const Lineage& lineage,
                                               const std::string& file, const SaveOptions& options,
                                               Snapshot& snapshot, model_file::CheckedPass& pass);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_CONVERSIONS_H_
