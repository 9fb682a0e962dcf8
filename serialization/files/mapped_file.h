#ifndef REGRAFT_SERIALIZATION_FILES_MAPPED_FILE_H_
#define REGRAFT_SERIALIZATION_FILES_MAPPED_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace regraft {

// Bytes, and a share in whatever keeps them alive.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::string_view bytes;

  // An error, which says that the file is damaged, if the range is not all there.
  absl::StatusOr<SharedBytes> Slice(uint64_t offset, uint64_t size) const;
};

// Maps a regular file, read-only. Replace a mapped file by renaming another over it: writing into
// it changes the bytes under their readers.
absl::StatusOr<SharedBytes> MapFile(const std::string& path);

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_FILES_MAPPED_FILE_H_
