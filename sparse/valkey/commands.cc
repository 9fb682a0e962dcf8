#include "regraft/sparse/valkey/commands.h"

#include <array>
#include <cstdint>

namespace regraft::valkey {
namespace {

// CRC-16/XMODEM, which the cluster's specification names.
constexpr std::array<uint16_t, 256> kCrcOfByte = [] {
  std::array<uint16_t, 256> table = {};
  for (int byte = 0; byte < 256; ++byte) {
    uint16_t crc = byte << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
    table[byte] = crc;
  }
  return table;
}();

}  // namespace

int HashSlot(std::string_view key) {
  uint16_t crc = 0;
  for (const uint8_t byte : key) crc = (crc << 8) ^ kCrcOfByte[(crc >> 8) ^ byte];
  return crc % kSlots;
}

}  // namespace regraft::valkey
