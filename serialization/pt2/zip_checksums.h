#ifndef REGRAFT_SERIALIZATION_PT2_ZIP_CHECKSUMS_H_
#define REGRAFT_SERIALIZATION_PT2_ZIP_CHECKSUMS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// A ZIP file's checksums, which libtorch's reader neither checks nor tells.
namespace regraft::pt2 {

struct ZipChecksum {
  std::string_view path;  // The entry's, with its root folder.
  uint32_t crc32 = 0;
};

// Those in the file's central directory, which has them however the file was written.
absl::StatusOr<std::vector<ZipChecksum>> ReadZipChecksums(std::string_view file);

// Given the CRC-32 of some bytes, or 0 for none, gives that of those and `more`.
uint32_t ExtendCrc32(uint32_t crc32, std::string_view more);

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_ZIP_CHECKSUMS_H_
