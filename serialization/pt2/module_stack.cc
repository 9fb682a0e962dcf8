#include "regraft/serialization/pt2/module_stack.h"

#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace regraft::pt2 {

std::vector<ir::ModuleCall> ParseModuleStack(std::string_view text) {
  std::vector<ir::ModuleCall> stack;
  for (const std::string_view entry : absl::StrSplit(text, ';')) {
    // A path may hold commas, as in `layers.slice(None, 2, None)`. Its key then holds as many.
    const std::vector<std::string_view> parts = absl::StrSplit(entry, ',');
    if (parts.size() < 3 || entry.starts_with("_empty_nn_module_stack")) continue;
    const auto path = parts.begin() + std::ssize(parts) / 2;
    std::string_view key_end = path[-1];
    stack.push_back({.path = absl::StrJoin(path, parts.end() - 1, ","),
                     .type = std::string(parts.back()),
                     .index = ConsumeCallIndex(key_end)});
  }
  return stack;
}

int ConsumeCallIndex(std::string_view& name) {
  const size_t at = name.rfind('@');
  int index = 0;
  if (at == std::string_view::npos || !absl::SimpleAtoi(name.substr(at + 1), &index)) return 0;
  name = name.substr(0, at);
  return index;
}

}  // namespace regraft::pt2
