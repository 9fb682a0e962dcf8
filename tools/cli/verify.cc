#include <iostream>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/reader.h"
#include "regraft/tools/cli/commands.h"
#include "regraft/tools/cli/load.h"

namespace regraft::cli {
namespace {

// Says what was checked.
absl::StatusOr<std::string> CheckBytes(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const SharedBytes file, MapFile(path));
  if (!model_file::HasMagic(file.bytes)) {
    return "not checked; only a .regraft file's are, so convert the export";
  }
  ABSL_ASSIGN_OR_RETURN(const model_file::Contents contents, model_file::Read(file));
  ABSL_RETURN_IF_ERROR(model_file::VerifyChecksums(contents));
  return absl::StrCat("ok, for the header and ", contents.header.tensors.size(), " tensors");
}

}  // namespace

absl::Status Verify(const LoadFlags& load, const VerifyFlags&) {
  // First, since a damaged weight can also fail the load, with a less useful message.
  ABSL_ASSIGN_OR_RETURN(const std::string checksums, CheckBytes(load.model),
                        _.SetPrepend() << load.model << ": ");
  ABSL_RETURN_IF_ERROR(Load(load).status());
  std::cout << "Checksums: " << checksums << "\nLoading: ok\n";
  return absl::OkStatus();
}

}  // namespace regraft::cli
