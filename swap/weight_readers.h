#ifndef REGRAFT_SWAP_WEIGHT_READERS_H_
#define REGRAFT_SWAP_WEIGHT_READERS_H_

#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/program.h"
#include "regraft/serialization/serializer.h"

// What reads an export's weights, before any module is swapped.
namespace regraft::swap {

// The names of those that the graph reads. They live as long as `exported`.
inline std::set<std::string_view> ReadByTheGraph(const ExportedProgram& exported) {
  std::set<std::string_view> names;
  for (const auto& [input, name] : exported.lifted) {
    const ir::Value* value = exported.graph.Find(input);
    if (value && !value->users().empty()) names.insert(name);
  }
  return names;
}

// Whether a module that is rebuilt from its metadata will read the weight.
inline bool IsEncapsulated(std::string_view name, const ExportedProgram& exported) {
  for (size_t start = 0;; ++start) {
    if (exported.weights.contains(absl::StrCat(name.substr(0, start), kMetadataBuffer)))
      return true;
    start = name.find('.', start);
    if (start == name.npos) return false;
  }
}

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_WEIGHT_READERS_H_
