#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_SOURCE_CHECKSUMS_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_SOURCE_CHECKSUMS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "regraft/serialization/files/mapped_file.h"

namespace regraft {

// The bytes that one checksum covers: a block of a `.regraft` file, or an entry of an archive.
struct ChecksummedPart {
  std::vector<std::string> names;    // Of the weights in it, or else its own.
  std::optional<uint32_t> checksum;  // Missing if the file's writer computed none.
  // Given the checksum of some bytes, or 0 for none, gives that of those and `more`.
  uint32_t (*extend)(uint32_t checksum, std::string_view more) = nullptr;

  // A part either lies in the mapped file as it is, or is compressed and given piece by piece.
  SharedBytes mapped;
  std::function<absl::Status(absl::FunctionRef<void(std::string_view)>)> inflate;
};

using ChecksummedParts = std::vector<ChecksummedPart>;

// The checksums of the file that a model came from. They are listed on demand, so that a load which
// never checks them pays nothing.
class SourceChecksums {
 public:
  explicit SourceChecksums(std::function<absl::StatusOr<ChecksummedParts>()> list)
      : list_(std::move(list)) {}

  // Thread-safe. An error means that the file is damaged.
  absl::StatusOr<ChecksummedParts> List() const { return list_(); }

 private:
  std::function<absl::StatusOr<ChecksummedParts>()> list_;
};

}  // namespace regraft

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_SOURCE_CHECKSUMS_H_
