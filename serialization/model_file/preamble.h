#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_PREAMBLE_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_PREAMBLE_H_

#include <array>
#include <bit>
#include <cstdint>

namespace regraft::model_file {

static_assert(std::endian::native == std::endian::little, "files are mapped as they are");

// The newest format version that this build reads. See serialization/schema/model.capnp.
inline constexpr uint32_t kFormatVersion = 2;

// Far above any real header, and low enough that decoding one cannot exhaust the memory.
inline constexpr uint64_t kMaxHeaderBytes = 256 << 20;

inline constexpr uint64_t kBlockAlignment = 64;

// The first bytes of a file, which the header follows. The magic and the version stay where they
// are in every version.
struct Preamble {
  std::array<char, 8> magic = {'\x89', 'R', 'E', 'G', 'R', 'A', 'F', 'T'};
  uint32_t version = 1;          // The lowest that can hold the file.
  uint32_t header_checksum = 0;  // CRC-32C.
  uint64_t header_size = 0;
};
static_assert(sizeof(Preamble) == 24);

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_PREAMBLE_H_
