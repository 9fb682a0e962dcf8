#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_CHECKED_PASS_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_CHECKED_PASS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "regraft/serialization/model_file/mapped_pages.h"
#include "regraft/serialization/model_file/source_checksums.h"

namespace regraft::model_file {

// One pass over a model's weights, which checks their file's checksums as the bytes go by and
// leaves the resident set as it found it.
//
//   for (std::string_view chunk : chunks) {
//     const BorrowedPages pages = pass.Read(chunk);
//     Copy(chunk);
//   }
//   return pass.Finish();
class CheckedPass {
 public:
  using Progress = std::function<void(std::string_view name, uint64_t done, uint64_t total)>;

  // Errors call the file `subject`. Null `checksums` check nothing.
  CheckedPass(const SourceChecksums* checksums, std::string subject);
  CheckedPass(ChecksummedParts parts, std::string subject);

  // Announces that `bytes`, a few megabytes at most, will be read while the result lives. They may
  // lie anywhere and come in any order, though only a rising one spares reading a part twice.
  [[nodiscard]] BorrowedPages Read(std::string_view bytes);

  // An error once a part that has gone by whole was damaged. It names the weights.
  absl::Status status() const;

  // Reads whatever has not gone by, and gives the verdict on the whole file.
  absl::Status Finish(const Progress& progress = nullptr);

 private:
  struct Cursor {
    ChecksummedPart part;
    size_t done = 0;
    uint32_t checksum = 0;
  };

  void Add(ChecksummedParts parts);
  void Extend(Cursor& cursor, size_t end);
  void CatchUp(Cursor& cursor, size_t end);
  void NoteDamage(const ChecksummedPart& part);

  const std::string subject_;
  const MappedPages pages_;
  std::multimap<const char*, Cursor> mapped_;  // By where they start.
  ChecksummedParts compressed_;
  absl::Status listing_;
  std::vector<std::string> damaged_;
};

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_CHECKED_PASS_H_
