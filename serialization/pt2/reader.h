#ifndef REGRAFT_SERIALIZATION_PT2_READER_H_
#define REGRAFT_SERIALIZATION_PT2_READER_H_

#include <string>

#include "absl/status/statusor.h"
#include "regraft/graph/runtime/program.h"

namespace regraft {

// Reads what `torch.export.save` wrote, from torch 2.9 on. The weights are read-only views of the
// mapped file, which must not be written to while they live. Nothing in the file is executed or
// unpickled. For a file of another kind, the error says which.
absl::StatusOr<ExportedProgram> ReadPt2(const std::string& path);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_PT2_READER_H_
