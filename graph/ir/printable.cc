#include "regraft/graph/ir/printable.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "simdjson.h"

namespace regraft::ir {

std::string Printable(std::string_view name) {
  if (!simdjson::validate_utf8(name)) return absl::CEscape(name);
  return std::ranges::any_of(name, absl::ascii_iscntrl) ? absl::Utf8SafeCEscape(name)
                                                        : std::string(name);
}

}  // namespace regraft::ir
