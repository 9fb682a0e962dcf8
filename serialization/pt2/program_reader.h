#ifndef REGRAFT_SERIALIZATION_PT2_PROGRAM_READER_H_
#define REGRAFT_SERIALIZATION_PT2_PROGRAM_READER_H_

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft::pt2 {

// ReadPt2, for a file that is mapped already.
absl::StatusOr<ExportedProgram> ReadProgram(SharedBytes file);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_PROGRAM_READER_H_
