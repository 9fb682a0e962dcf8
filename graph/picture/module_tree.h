#ifndef REGRAFT_GRAPH_PICTURE_MODULE_TREE_H_
#define REGRAFT_GRAPH_PICTURE_MODULE_TREE_H_

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/picture/flow.h"

namespace regraft::picture {

// Which sibling modules of one type count as repeats. Each takes in those before it.
enum class Repeats {
  kListed,    // Members of one list or dict: `experts.0`, `experts.1`.
  kNumbered,  // Names that differ in their digits: `fc1`, `fc2`.
  kAlike,     // All.
};

// The modules that steps were traced in, with repeats as one.
struct ModuleTree {
  struct Module {
    size_t parent = 0;
    std::string pattern;          // Below its parent, with `*` for what repeats differ in.
    std::string type;             // Without its package.
    std::set<std::string> names;  // Of the repeats, below their parents.
    size_t steps = 0;             // With its children's.
    size_t height = 0;            // 0 if it has no children.
    bool is_swapped = false;
  };

  ModuleTree(absl::Span<const Step> steps, Repeats repeats);

  std::vector<Module> modules;              // The root first, and each parent before its children.
  std::vector<std::vector<size_t>> stacks;  // For each step, from below the root inwards.
};

}  // namespace regraft::picture

#endif  // REGRAFT_GRAPH_PICTURE_MODULE_TREE_H_
