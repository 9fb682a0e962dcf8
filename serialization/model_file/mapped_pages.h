#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_MAPPED_PAGES_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_MAPPED_PAGES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace regraft::model_file {

// Keeps one pass over a mapped file from growing the resident set by the file's size.
class MappedPages {
 public:
  // Notes which of the process's mappings hold nothing but a file's unmodified pages. The methods
  // ignore bytes that lie in no such mapping, which must have lived since this was made.
  MappedPages();

  MappedPages(const MappedPages&) = delete;
  MappedPages& operator=(const MappedPages&) = delete;
  ~MappedPages();

  // The runs of pages that are not in the resident set, and that reading `bytes` may bring in.
  std::vector<std::string_view> Absent(std::string_view bytes) const;

  // Lets go of the pages of `bytes`. They stay in the page cache, and come back when any thread
  // reads them.
  void Release(std::string_view bytes) const;

 private:
  // Where the mapping that holds `bytes` begins and ends.
  std::optional<std::pair<uintptr_t, uintptr_t>> MappingOf(std::string_view bytes) const;

  std::map<uintptr_t, uintptr_t> begin_by_end_;
  int page_map_;
};

// The pages that reading `bytes` brings in while this lives, and which it then lets go of. Those
// that were there before stay, since a model that is serving needs them.
class BorrowedPages {
 public:
  BorrowedPages(const MappedPages& pages, std::string_view bytes)
      : pages_(pages), runs_(pages.Absent(bytes)) {}

  BorrowedPages(BorrowedPages&&) = default;

  ~BorrowedPages() {
    for (const std::string_view run : runs_) pages_.Release(run);
  }

 private:
  const MappedPages& pages_;
  std::vector<std::string_view> runs_;
};

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_MAPPED_PAGES_H_
