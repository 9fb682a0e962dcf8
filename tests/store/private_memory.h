#ifndef REGRAFT_TESTS_STORE_PRIVATE_MEMORY_H_
#define REGRAFT_TESTS_STORE_PRIVATE_MEMORY_H_

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>

namespace regraft {

// The bytes of this process that are resident and backed by no file.
inline int64_t PrivateMemory() {
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word;) {
    if (int64_t kibibytes = 0; word == "Anonymous:" && file >> kibibytes) return kibibytes << 10;
  }
  throw std::runtime_error("cannot read /proc/self/smaps_rollup");
}

}  // namespace regraft

#endif  // REGRAFT_TESTS_STORE_PRIVATE_MEMORY_H_
