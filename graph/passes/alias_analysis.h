#ifndef REGRAFT_GRAPH_PASSES_ALIAS_ANALYSIS_H_
#define REGRAFT_GRAPH_PASSES_ALIAS_ANALYSIS_H_

#include <functional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::ir {

// What one call does to its operands besides reading them.
struct Effects {
  std::vector<const Value*> written;
  std::vector<const Value*> viewed;  // The outputs may share memory with these.
};

// Gives the effects of a call of an operator. The IR knows no operators, so the runtime supplies
// it.
using EffectsOracle = std::function<Effects(const Node&)>;

// Sorts a graph's values into groups that may share memory. It errs towards sharing: a structure
// shares with its leaves, and a module's result with its operands. It describes the graph as it was
// when analysed; a value made later is alone in its group.
class AliasAnalysis {
 public:
  // The same for all values of one group.
  using Group = const Value*;

  AliasAnalysis(const Graph& graph, const EffectsOracle& oracle);

  Group GroupOf(const Value* value) const;

  // Whether any node may write to the value's memory.
  bool IsWritten(const Value* value) const { return written_.contains(GroupOf(value)); }

  // The operands that `node` may write to.
  absl::Span<const Value* const> Writes(const Node& node) const;

 private:
  void Merge(const Value* a, const Value* b);

  mutable absl::flat_hash_map<const Value*, const Value*> parent_;  // A union-find forest.
  absl::flat_hash_map<const Node*, std::vector<const Value*>> writes_;
  absl::flat_hash_set<Group> written_;
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_PASSES_ALIAS_ANALYSIS_H_
