#include "regraft/serialization/model_file/mapped_pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace regraft::model_file {
namespace {

// A fault also maps neighbouring pages, but only those of the same page table, which spans this.
constexpr uintptr_t kPageTableBytes = 2 << 20;

// In a page's entry of /proc/self/pagemap.
constexpr uint64_t kPresent = uint64_t{1} << 63;

}  // namespace

MappedPages::MappedPages() : page_map_(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)) {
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

MappedPages::~MappedPages() {
  if (page_map_ >= 0) close(page_map_);
}

std::optional<std::pair<uintptr_t, uintptr_t>> MappedPages::MappingOf(
    std::string_view bytes) const {
  const auto first = reinterpret_cast<uintptr_t>(bytes.data());
  const auto found = begin_by_end_.lower_bound(first + bytes.size());
  if (bytes.empty() || found == begin_by_end_.end() || first < found->second) return std::nullopt;
  return std::pair(found->second, found->first);
}

std::vector<std::string_view> MappedPages::Absent(std::string_view bytes) const {
  const auto mapping = MappingOf(bytes);
  if (!mapping) return {};
  const auto first = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t last = first + bytes.size() - 1;
  const uintptr_t begin = std::max(mapping->first, first - first % kPageTableBytes);
  const uintptr_t end = std::min(mapping->second, last - last % kPageTableBytes + kPageTableBytes);
  const size_t page = sysconf(_SC_PAGESIZE);
  std::vector<uint64_t> entries((end - begin) / page);
  const ssize_t size = entries.size() * sizeof(uint64_t);
  if (pread(page_map_, entries.data(), size, begin / page * sizeof(uint64_t)) != size) return {};

  std::vector<std::string_view> runs;
  for (size_t i = 0; i < entries.size(); ++i) {
    const size_t start = i;
    while (i < entries.size() && !(entries[i] & kPresent)) ++i;
    if (i == start) continue;
    runs.emplace_back(reinterpret_cast<const char*>(begin + start * page), (i - start) * page);
  }
  return runs;
}

void MappedPages::Release(std::string_view bytes) const {
  if (!MappingOf(bytes)) return;
  const uintptr_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(bytes.data()) - lead, lead + bytes.size(), MADV_DONTNEED);
}

}  // namespace regraft::model_file
