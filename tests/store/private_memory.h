#ifndef REGRAFT_TESTS_STORE_PRIVATE_MEMORY_H_
#define REGRAFT_TESTS_STORE_PRIVATE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>

extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace regraft {

// The bytes of this process that are resident and backed by no file. A sanitizer keeps freed memory
// and a shadow of all of it, so under one this is the heap in use.
inline int64_t PrivateMemory() {
  if (__sanitizer_get_current_allocated_bytes) return __sanitizer_get_current_allocated_bytes();
  std::ifstream file("/proc/self/smaps_rollup");
  for (std::string word; file >> word;) {
    if (int64_t kibibytes = 0; word == "Anonymous:" && file >> kibibytes) return kibibytes << 10;
  }
  throw std::runtime_error("cannot read /proc/self/smaps_rollup");
}

}  // namespace regraft

#endif  // REGRAFT_TESTS_STORE_PRIVATE_MEMORY_H_
