#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_CHECKED_PASS_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_CHECKED_PASS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <ranges>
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
//   for (const CheckedPass::Chunk& chunk : pass.ReadInChunks(table)) Copy(chunk.bytes);
//   return pass.Finish();
class CheckedPass {
 public:
  using Progress = std::function<void(std::string_view name, uint64_t done, uint64_t total)>;

  // Bytes that may be read while this lives.
  struct Chunk {
    std::string_view bytes;
    BorrowedPages pages;
  };

  static constexpr size_t kDefaultChunkBytes = 8 << 20;

  // Errors call the file `subject`. Null `checksums` check nothing.
  CheckedPass(const SourceChecksums* checksums, std::string subject);
  CheckedPass(ChecksummedParts parts, std::string subject);

  // Announces that `bytes`, a few megabytes at most, will be read while the result lives. They may
  // lie anywhere and come in any order, though only a rising one spares reading a part twice.
  [[nodiscard]] BorrowedPages Read(std::string_view bytes);

  // Any number of `bytes`, as a range of Chunks. Each is announced when the loop reaches it, and
  // all but the last have `chunk_bytes`.
  [[nodiscard]] auto ReadInChunks(std::string_view bytes, size_t chunk_bytes = kDefaultChunkBytes) {
    const size_t count = (bytes.size() + chunk_bytes - 1) / chunk_bytes;
    return std::views::iota(size_t{0}, count) | std::views::transform([=, this](size_t i) {
             const std::string_view chunk = bytes.substr(i * chunk_bytes, chunk_bytes);
             return Chunk{chunk, Read(chunk)};
           });
  }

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
