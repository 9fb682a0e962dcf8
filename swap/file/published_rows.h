#ifndef REGRAFT_SWAP_FILE_PUBLISHED_ROWS_H_
#define REGRAFT_SWAP_FILE_PUBLISHED_ROWS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/swap/deltas/lineage.h"
#include "regraft/swap/file/snapshot.h"
#include "regraft/swap/modules/tables.h"
#include "regraft/swap/save_options.h"

// The rows that a file has in a store, and how deltas are folded into those.
namespace regraft::swap {

// One for each key, since tables may share their rows.
std::vector<TableRef> ListPublished(const Module& root);

// Removes the rows of one of those, and tells whether some stay because other files need them.
absl::StatusOr<bool> Unpublish(const EmbeddingTable& table, const Lineage& lineage,
                               RowStore& store);

// Gives `lineage` a new user and a patch for each published table that has an overlay, and sends
// the store those rows. Does nothing unless the model has such tables and has taken a delta.
absl::Status FoldIntoStore(const Program& program, const Snapshot& snapshot,
                           const std::string& path, model_file::CheckedPass& pass, Lineage& lineage,
                           SaveReport& report);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_PUBLISHED_ROWS_H_
