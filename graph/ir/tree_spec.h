#ifndef REGRAFT_GRAPH_IR_TREE_SPEC_H_
#define REGRAFT_GRAPH_IR_TREE_SPEC_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace regraft::ir {

// How a structured value is made of leaves, like torch's pytree spec.
struct TreeSpec {
  static constexpr std::string_view kLeaf = "*";
  static constexpr std::string_view kNone = "none";  // Keeps a place, but is no leaf.
  static constexpr std::string_view kList = "list";  // Tuples too. A named tuple has keys.
  static constexpr std::string_view kDict = "dict";  // Dataclasses too.

  static TreeSpec None() { return {.type = std::string(kNone)}; }

  bool is_leaf() const { return type == kLeaf; }
  bool is_none() const { return type == kNone; }
  bool operator==(const TreeSpec&) const = default;

  size_t CountLeaves() const {
    size_t count = is_leaf();
    for (const TreeSpec& child : children) count += child.CountLeaves();
    return count;
  }

  // One of the constants above, or the class name of a container that the graph treats as opaque.
  std::string type = std::string(kLeaf);
  // The children's names in a dict or named tuple. Other containers give them their own meaning.
  std::vector<std::string> keys;
  // Further fixed facts about a container, such as the widths of a keyed tensor's keys.
  std::vector<int64_t> sizes;
  std::vector<TreeSpec> children;
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_TREE_SPEC_H_
