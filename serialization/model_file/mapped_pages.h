#ifndef REGRAFT_SERIALIZATION_MODEL_FILE_MAPPED_PAGES_H_
#define REGRAFT_SERIALIZATION_MODEL_FILE_MAPPED_PAGES_H_

#include <cstdint>
#include <map>
#include <string_view>

namespace regraft::model_file {

// Keeps one pass over a mapped file from growing the resident set by the file's size.
class MappedPages {
 public:
  // Notes which of the process's mappings hold nothing but a file's unmodified pages.
  MappedPages();

  // If `bytes` lie in such a mapping, which must have lived since this was made, lets go of their
  // pages. They stay in the page cache, and come back when any thread reads them.
  void Release(std::string_view bytes) const;

 private:
  std::map<uintptr_t, uintptr_t> begin_by_end_;
};

}  // namespace regraft::model_file

#endif  // REGRAFT_SERIALIZATION_MODEL_FILE_MAPPED_PAGES_H_
