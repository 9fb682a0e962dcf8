#include "regraft/serialization/model_file/checked_pass.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace regraft::model_file {
namespace {

constexpr size_t kChunkBytes = 16 << 20;

}  // namespace

CheckedPass::CheckedPass(const SourceChecksums* checksums, std::string subject)
    : subject_(std::move(subject)) {
  if (!checksums) return;
  absl::StatusOr<ChecksummedParts> parts = checksums->List();
  listing_ = parts.status();
  if (parts.ok()) Add(*std::move(parts));
}

CheckedPass::CheckedPass(ChecksummedParts parts, std::string subject)
    : subject_(std::move(subject)) {
  Add(std::move(parts));
}

void CheckedPass::Add(ChecksummedParts parts) {
  for (ChecksummedPart& part : parts) {
    if (!part.checksum) continue;
    if (part.inflate) {
      compressed_.push_back(std::move(part));
    } else if (const std::string_view bytes = part.mapped.bytes; !bytes.empty()) {
      mapped_.emplace(&bytes.front(), Cursor{std::move(part)});
    } else if (*part.checksum != 0) {
      NoteDamage(part);
    }
  }
}

BorrowedPages CheckedPass::Read(std::string_view bytes) {
  const auto next = mapped_.upper_bound(bytes.data());
  if (next == mapped_.begin()) return {pages_, bytes};
  auto& [first, cursor] = *std::prev(next);
  const size_t start =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(first);
  if (start + bytes.size() > cursor.part.mapped.bytes.size()) return {pages_, bytes};
  CatchUp(cursor, start);
  BorrowedPages borrowed(pages_, bytes);
  Extend(cursor, start + bytes.size());
  return borrowed;
}

// Takes the part's bytes up to `end` into its checksum.
void CheckedPass::Extend(Cursor& cursor, size_t end) {
  if (end <= cursor.done) return;
  const ChecksummedPart& part = cursor.part;
  cursor.checksum =
      part.extend(cursor.checksum, part.mapped.bytes.substr(cursor.done, end - cursor.done));
  cursor.done = end;
  if (end == part.mapped.bytes.size() && cursor.checksum != part.checksum) NoteDamage(part);
}

// The same for any number of bytes, which the caller does not read.
void CheckedPass::CatchUp(Cursor& cursor, size_t end) {
  while (cursor.done < end) {
    const size_t size = std::min(kChunkBytes, end - cursor.done);
    const BorrowedPages borrowed(pages_, cursor.part.mapped.bytes.substr(cursor.done, size));
    Extend(cursor, cursor.done + size);
  }
}

void CheckedPass::NoteDamage(const ChecksummedPart& part) {
  damaged_.push_back(absl::StrJoin(part.names, "', '"));
}

absl::Status CheckedPass::status() const {
  if (damaged_.empty()) return listing_;
  return absl::DataLossError(absl::StrCat(subject_, " is damaged: the checksum is wrong for '",
                                          absl::StrJoin(damaged_, "', '"),
                                          "'; copy it again, or export or convert it again"));
}

absl::Status CheckedPass::Finish(const Progress& progress) {
  uint64_t total = 0;
  for (const auto& [first, cursor] : mapped_) total += cursor.part.mapped.bytes.size();
  uint64_t before = 0;
  for (auto& [first, cursor] : mapped_) {
    const ChecksummedPart& part = cursor.part;
    const size_t size = part.mapped.bytes.size();
    while (cursor.done < size) {
      CatchUp(cursor, std::min(size, cursor.done + kChunkBytes));
      if (progress && !part.names.empty()) progress(part.names[0], before + cursor.done, total);
    }
    before += size;
  }
  for (const ChecksummedPart& part : std::exchange(compressed_, {})) {
    uint32_t checksum = 0;
    const absl::Status inflated =
        part.inflate([&](std::string_view piece) { checksum = part.extend(checksum, piece); });
    if (!inflated.ok() || checksum != part.checksum) NoteDamage(part);
  }
  return status();
}

}  // namespace regraft::model_file
