#include "regraft/serialization/model_file/mapped_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace regraft::model_file {

MappedPages::MappedPages() {
  std::ifstream maps("/proc/self/smaps");
  uintptr_t current_end = 0;
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    char access[5] = {};
    uint64_t inode = 0;
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %4s %*x %*s %" SCNu64, &begin, &end,
                    access, &inode) == 4) {
      current_end = end;
      if (inode != 0 && std::string_view(access) == "r--p") begin_by_end_[end] = begin;
    } else if ((line.starts_with("Anonymous:") || line.starts_with("Swap:")) &&
               !line.ends_with(" 0 kB")) {
      begin_by_end_.erase(current_end);  // It was once written to, and releasing would undo that.
    }
  }
}

void MappedPages::Release(std::string_view bytes) const {
  const auto first = reinterpret_cast<uintptr_t>(bytes.data());
  const auto mapping = begin_by_end_.lower_bound(first + bytes.size());
  if (bytes.empty() || mapping == begin_by_end_.end() || first < mapping->second) return;
  const uintptr_t lead = first % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(bytes.data()) - lead, lead + bytes.size(), MADV_DONTNEED);
}

}  // namespace regraft::model_file
