#ifndef REGRAFT_SERIALIZATION_PT2_ARCHIVE_H_
#define REGRAFT_SERIALIZATION_PT2_ARCHIVE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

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

  // A view of the mapped file, or a copy if the archive has been zipped again with compression.
  absl::StatusOr<SharedBytes> Read(const std::string& name);

 private:
  absl::Status FindModel();

  SharedBytes file_;
  std::shared_ptr<caffe2::serialize::PyTorchStreamReader> zip_;
  std::string model_name_;
  std::map<std::string, SharedBytes> inflated_;  // Several weights may share one entry.
};

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_ARCHIVE_H_
