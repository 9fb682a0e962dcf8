#ifndef REGRAFT_SERVING_ARROW_QUOTED_H_
#define REGRAFT_SERVING_ARROW_QUOTED_H_

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace regraft::columns {

// A cell or a column's name, for a message. It stays on one line and short, and is still UTF-8.
inline std::string Quoted(std::string_view text) {
  size_t size = std::min<size_t>(text.size(), 80);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return absl::StrCat("'", absl::Utf8SafeCEscape(text.substr(0, size)),
                      size < text.size() ? "...'" : "'");
}

}  // namespace regraft::columns

#endif  // REGRAFT_SERVING_ARROW_QUOTED_H_
