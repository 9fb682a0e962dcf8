#include "regraft/serialization/pt2/reader.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/pt2/program_reader.h"

namespace regraft {

absl::StatusOr<ExportedProgram> ReadPt2(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(SharedBytes file, MapFile(path));
  return pt2::ReadProgram(std::move(file));
}

}  // namespace regraft
