#include "regraft/serialization/pt2/zip_checksums.h"

#include <sys/param.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

// The CRC-32 with which libtorch writes archives. It ships as a header of global definitions, which
// must not meet libtorch's own copies. The headers that it includes stand above.
namespace regraft::libtorch_crc {
#include "caffe2/serialize/crc_alt.h"
}  // namespace regraft::libtorch_crc

namespace regraft::pt2 {
namespace {

constexpr size_t kEndBytes = 22;
constexpr size_t kZip64LocatorBytes = 20;
constexpr size_t kEntryBytes = 46;  // Without its path, extra fields and comment.

std::string_view From(std::string_view bytes, uint64_t offset) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()));
}

// Zero if the record is too short.
template <typename T>
T Field(std::string_view record, size_t offset) {
  T value = 0;
  if (offset + sizeof(T) <= record.size()) std::memcpy(&value, &record[offset], sizeof(T));
  return value;
}

// Empty if the records at the file's end lead nowhere.
std::string_view CentralDirectory(std::string_view file) {
  const size_t end = file.rfind("PK\5\6", file.size() - kEndBytes);
  const std::string_view locator = From(file, end - kZip64LocatorBytes);
  if (locator.starts_with("PK\6\7")) {
    const std::string_view record = From(file, Field<uint64_t>(locator, 8));
    return From(file, Field<uint64_t>(record, 48)).substr(0, Field<uint64_t>(record, 40));
  }
  const std::string_view record = From(file, end);
  return From(file, Field<uint32_t>(record, 16)).substr(0, Field<uint32_t>(record, 12));
}

}  // namespace

absl::StatusOr<std::vector<ZipChecksum>> ReadZipChecksums(std::string_view file) {
  std::vector<ZipChecksum> checksums;
  std::string_view rest = CentralDirectory(file);
  while (rest.starts_with("PK\1\2")) {
    const size_t path_bytes = Field<uint16_t>(rest, 28);
    checksums.push_back({From(rest, kEntryBytes).substr(0, path_bytes), Field<uint32_t>(rest, 16)});
    rest = From(rest,
                kEntryBytes + path_bytes + Field<uint16_t>(rest, 30) + Field<uint16_t>(rest, 32));
  }
  if (!checksums.empty()) return checksums;
  return absl::DataLossError("the archive is damaged: its list of entries is lost; copy it again");
}

uint32_t ExtendCrc32(uint32_t crc32, std::string_view more) {
  // The fast loop reads whole words, which must be aligned.
  const size_t head =
      std::min(more.size(), -reinterpret_cast<uintptr_t>(more.data()) % sizeof crc32);
  crc32 = libtorch_crc::crc32_1byte(more.data(), head, crc32);
  return libtorch_crc::crc32_fast(more.data() + head, more.size() - head, crc32);
}

}  // namespace regraft::pt2
