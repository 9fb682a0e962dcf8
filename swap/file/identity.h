#ifndef REGRAFT_SWAP_FILE_IDENTITY_H_
#define REGRAFT_SWAP_FILE_IDENTITY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/header.h"
#include "regraft/swap/deltas/lineage.h"
#include "regraft/swap/file/snapshot.h"
#include "regraft/swap/revision.h"
#include "regraft/swap/save_options.h"

// Digests of sixteen hexadecimal digits. Users store them, so none may ever be computed otherwise.
namespace regraft::swap {

// The identity of an export, from its checksums alone. The package `regraft` computes the same.
absl::StatusOr<std::string> ArchiveIdentity(std::string_view archive);

// A file that does not record its export's identity has one from its own checksums.
Revision RevisionOf(const model_file::Header& header);

// What tells one published version of a model from any other: its graph, its modules, every byte of
// its weights and of its deltas' rows, the formats and tables that were chosen, and the `path` of
// its file, so that removing one file's rows never breaks another.
std::string PublishedIdentity(const Program& program, const Lineage& lineage,
                              const Snapshot& snapshot, const SaveOptions& options,
                              const std::string& path, model_file::CheckedPass& pass);

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_FILE_IDENTITY_H_
