#include "regraft/serialization/model_file/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <string>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace regraft::model_file {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kDefaultMode = 0666;            // Before the umask.
constexpr char kOpenFiles[] = "/proc/self/fd/";  // The only way to give a nameless file a name.

fs::path TemporaryBeside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() /
         absl::StrCat(".regraft-", absl::Hex(random()), absl::Hex(random()), ".tmp");
}

// Makes a rename durable. Not every file system can, and the file is whole either way.
void SyncFolder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

absl::Status WriteError() { return absl::ErrnoToStatus(errno, "cannot write the file"); }

}  // namespace

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const fs::path& path) {
  std::unique_ptr<AtomicFile> file(new AtomicFile);
  std::error_code error;
  file->path_ = fs::absolute(path, error);
  if (!error) file->path_ = fs::weakly_canonical(file->path_, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create the file");

  struct stat old = {};
  const bool replaces = stat(file->path_.c_str(), &old) == 0;
  if (!file->path_.has_filename() || (replaces && !S_ISREG(old.st_mode))) {
    return absl::InvalidArgumentError(
        "this is a directory, a device or a pipe; name a regular file");
  }
  ABSL_RETURN_IF_ERROR(file->Open());
  if (replaces && fchmod(file->descriptor_, old.st_mode & ACCESSPERMS) != 0) return WriteError();
  return file;
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status AtomicFile::Open() {
  if (access(kOpenFiles, X_OK) == 0) {
    descriptor_ = open(path_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kDefaultMode);
    if (descriptor_ >= 0) return absl::OkStatus();
  }
  const fs::path name = TemporaryBeside(path_);
  descriptor_ = open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kDefaultMode);
  if (descriptor_ < 0) return absl::ErrnoToStatus(errno, "cannot create the file");
  temporary_ = name;
  return absl::OkStatus();
}

absl::Status AtomicFile::WriteAt(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return WriteError();
    bytes.remove_prefix(written);
    offset += written;
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit(uint64_t size) {
  if (ftruncate(descriptor_, static_cast<off_t>(size)) != 0 || fsync(descriptor_) != 0) {
    return WriteError();
  }
  if (temporary_.empty()) {
    // A link cannot replace a file, so this one too goes by way of a temporary name.
    const fs::path name = TemporaryBeside(path_);
    const std::string self = absl::StrCat(kOpenFiles, descriptor_);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return WriteError();
    }
    temporary_ = name;
  }
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) return WriteError();
  temporary_.clear();
  SyncFolder(path_.parent_path());
  return absl::OkStatus();
}

}  // namespace regraft::model_file
