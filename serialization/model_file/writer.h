#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_WRITER_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/model_file/header.h"

namespace regraft::model_file {

// Takes the next bytes of a block.
using Sink = absl::FunctionRef<absl::Status(std::string_view)>;

// Writes a `.regraft` file atomically, and returns its size. Of the header's blocks only the sizes
// are read. `write_block` is called for each in turn, and must give exactly that many bytes.
// Then the file appears, unless `approve` fails.
absl::StatusOr<uint64_t> Write(
    const std::string& path, Header header,
    absl::FunctionRef<absl::Status(size_t block, Sink)> write_block,
    absl::FunctionRef<absl::Status()> approve = [] { return absl::OkStatus(); });

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_WRITER_H_
