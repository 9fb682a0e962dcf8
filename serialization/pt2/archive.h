#ifndef REGRAFT_SERIALIZATION_PT2_ARCHIVE_H_
#define REGRAFT_SERIALIZATION_PT2_ARCHIVE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"
#include "regraft/serialization/model_file/source_checksums.h"

namespace caffe2::serialize {
class PyTorchStreamReader;
}

namespace regraft::pt2 {

// The ZIP file that `torch.export.save` writes. Names are relative to its one root folder.
class Archive {
 public:
  // If the file is something else, the error says what it is and what to do.
  static absl::StatusOr<Archive> Open(SharedBytes file);

  // The name under which the program was saved, "model" as a rule.
  const std::string& model_name() const { return model_name_; }

  bool Has(const std::string& name) const;

  // How many bytes Read would give.
  absl::StatusOr<uint64_t> SizeOf(const std::string& name) const;

  // A view of the mapped file, or a copy if the archive has been zipped again, with compression or
  // without the `alignment`. Reading an entry again gives the same memory.
  absl::StatusOr<SharedBytes> Read(const std::string& name, size_t alignment = 1);

  // A part for each entry that has any bytes, under the entry's name.
  absl::StatusOr<ChecksummedParts> ListChecksums() const;

 private:
  absl::Status FindModel();

  // These two may throw. The first gives nothing for an entry that is compressed.
  absl::StatusOr<std::optional<SharedBytes>> Mapped(const std::string& name) const;
  absl::StatusOr<ChecksummedPart> PartOf(const std::string& name, std::string_view path) const;

  SharedBytes file_;
  std::shared_ptr<caffe2::serialize::PyTorchStreamReader> zip_;
  std::string model_name_;
  std::map<std::string, SharedBytes> copies_;  // Several weights may share one entry.
};

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_ARCHIVE_H_
