#include "regraft/serialization/files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace regraft {

absl::StatusOr<SharedBytes> SharedBytes::Slice(uint64_t offset, uint64_t size) const {
  if (offset <= bytes.size() && size <= bytes.size() - offset) {
    return SharedBytes{owner, bytes.substr(offset, size)};
  }
  return absl::DataLossError(absl::StrCat("the file is truncated or damaged: it refers to ", size,
                                          " bytes at offset ", offset, " of ", bytes.size()));
}

absl::StatusOr<SharedBytes> MapFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot open the file");
  const absl::Cleanup closer = [file] { close(file); };
  struct stat facts = {};
  if (fstat(file, &facts) != 0) return absl::ErrnoToStatus(errno, "cannot read the file");
  if (!S_ISREG(facts.st_mode)) {
    return absl::InvalidArgumentError("this is a directory or a pipe, not a regular file");
  }
  const auto size = static_cast<size_t>(facts.st_size);
  if (size == 0) return absl::InvalidArgumentError("the file is empty");
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map the file");
  return SharedBytes{std::shared_ptr<void>(data, [size](void* mapped) { munmap(mapped, size); }),
                     {static_cast<const char*>(data), size}};
}

}  // namespace regraft
