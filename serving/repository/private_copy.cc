#include "regraft/serving/repository/private_copy.h"

#include <cerrno>
#include <fstream>
#include <memory>

#include "absl/status/status_macros.h"
#include "regraft/sparse/embedding/huge_pages.h"

namespace regraft::serving {

absl::StatusOr<SharedBytes> ReadPrivateCopy(const std::string& path) {
  // The mapping is never read. It tells the size, and refuses what is no regular file.
  ABSL_ASSIGN_OR_RETURN(const SharedBytes mapped, MapFile(path));
  const size_t size = mapped.bytes.size();
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateHugePages(size));
  char* bytes = static_cast<char*>(memory.get());
  std::ifstream file(path, std::ios::binary);
  if (file.read(bytes, size)) return SharedBytes{memory, {bytes, size}};
  return file.eof() ? absl::DataLossError("the file was truncated while it was read")
                    : absl::ErrnoToStatus(errno, "cannot read the file");
}

}  // namespace regraft::serving
