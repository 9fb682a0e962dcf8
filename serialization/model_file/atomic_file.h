#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_ATOMIC_FILE_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_ATOMIC_FILE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "absl/status/statusor.h"

namespace regraft::model_file {

// A file that appears whole or not at all. Until Commit, whatever is at its path stays as it is,
// and afterwards those who have the old file open or mapped keep it.
//
// Where the file system allows, the file has no name while it is written, so that not even a kill
// leaves anything behind.
class AtomicFile {
 public:
  // Follows a symbolic link, and keeps the permissions of the file that it replaces.
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::filesystem::path& path);

  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Bytes that are never written read as zeros.
  absl::Status WriteAt(uint64_t offset, std::string_view bytes);

  // Makes the file durable, with this size, and puts it in its place.
  absl::Status Commit(uint64_t size);

 private:
  AtomicFile() = default;

  absl::Status Open();

  std::filesystem::path path_;
  std::filesystem::path temporary_;  // Empty while the file has no other name.
  int descriptor_ = -1;
};

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_ATOMIC_FILE_H_
