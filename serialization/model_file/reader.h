#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_READER_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_READER_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/checked_pass.h"
#include "regraft/serialization/model_file/header.h"
#include "regraft/serialization/model_file/source_checksums.h"

namespace regraft::model_file {

struct Contents {
  Header header;
  std::vector<SharedBytes> blocks;  // The bytes of each of the header's.
};

// Whether `file` starts like a `.regraft` file, of any version.
bool HasMagic(std::string_view file);

// Checks the version, the header's checksum, and that all blocks are there. Touches none of them.
absl::StatusOr<Contents> Read(const SharedBytes& file);

// A part for each block.
ChecksummedParts ListChecksums(const Contents& contents);

// Reads every block. The error names the tensors in those that are damaged.
absl::Status VerifyChecksums(const Contents& contents, const CheckedPass::Progress& progress = {});

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_READER_H_
