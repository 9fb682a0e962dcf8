#ifndef REGRAFT_GRAPH_IR_SIZE_NAMES_H_
#define REGRAFT_GRAPH_IR_SIZE_NAMES_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// The sizes by which users know a container, given its spec and the types of its leaves. Each has
// the words that come before the input's name, such as "the batch size of".
using NamedSize = std::pair<SizeExpr, std::string>;
using ContainerSizes =
    std::function<std::vector<NamedSize>(const TreeSpec&, absl::Span<const Type>)>;

// Puts sizes into words for messages, since symbols mean nothing to a user:
//
//   s56 // 2 == s0   the batch size of 'ids' to equal dimension 0 of 'dense'
class SizeNames {
 public:
  // The leaves of `inputs` are the inputs of `graph`. `containers` may be null.
  SizeNames(const Graph& graph, const TreeSpec& inputs, const ContainerSizes& containers);

  // The path of the argument that holds a leaf, in quotes.
  const std::string& Input(size_t leaf) const { return inputs_[leaf]; }

  // Nothing unless `size` follows from the inputs' sizes.
  std::optional<std::string> Name(const SizeExpr& size) const;

  // Completes "the export needs ...".
  std::string Need(const SizeExpr& condition) const;

 private:
  void Add(const TreeSpec& spec, const std::string& path, absl::Span<const Type>& types,
           const ContainerSizes& containers);
  void Add(const SizeExpr& size, std::string name);
  std::string Words(const SizeExpr& size, bool is_operand = false) const;

  std::vector<std::string> inputs_;
  absl::flat_hash_map<std::string, std::string> names_;     // By a size's text.
  absl::flat_hash_map<std::string, std::string> inverses_;  // Of a symbol in a size like `2*s`.
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_SIZE_NAMES_H_
