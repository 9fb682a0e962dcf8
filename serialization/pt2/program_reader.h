#ifndef REGRAFT_SERIALIZATION_PT2_PROGRAM_READER_H_
#define REGRAFT_SERIALIZATION_PT2_PROGRAM_READER_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/source_checksums.h"

namespace regraft::pt2 {

// ReadPt2, for a file that is mapped already. `constants`, unless it is null, gains the names of
// the weights that are no part of the `state_dict`.
absl::StatusOr<ExportedProgram> ReadProgram(SharedBytes file,
                                            std::set<std::string>* constants = nullptr);

// The checksums of an archive's entries, each named after the weights in it, if it has any. The
// program need not be readable.
absl::StatusOr<ChecksummedParts> ListChecksums(SharedBytes file);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_PROGRAM_READER_H_
