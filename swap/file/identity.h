#ifndef REGRAFT_SWAP_FILE_IDENTITY_H_
#define REGRAFT_SWAP_FILE_IDENTITY_H_

#include <string>

#include "regraft/graph/ir/graph.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/swap/file/snapshot.h"
#include "regraft/swap/save_options.h"

namespace regraft::swap {

// Sixteen hexadecimal digits that tell one published version of a model from any other: a digest of
// its graph, its modules, every byte of its weights, the formats and tables that were chosen, and
// the `path` of its file, so that removing one file's rows never breaks another.
std::string Identity(const ir::Graph& graph, const Snapshot& snapshot, const SaveOptions& options,
                     const std::string& path, model_file::CheckedPass& pass);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_IDENTITY_H_
