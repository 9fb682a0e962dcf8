#ifndef REGRAFT_SERIALIZATION_PT2_TRACED_SIZES_H_
#define REGRAFT_SERIALIZATION_PT2_TRACED_SIZES_H_

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "regraft/graph/ir/graph.h"

namespace regraft::pt2 {

// The sizes that a graph's tensors have, where those follow from the sizes of its inputs.
//
// Guards and types spell one size in many ways, such as `4*s - 4` and `4*(s - 1)`. So expressions
// are compared by their values at a few scattered points, and not by their form.
class TracedSizes {
 public:
  // `others` count something without being a tensor's size, as a keyed jagged tensor's batch does.
  TracedSizes(const ir::Graph& graph, absl::Span<const ir::SizeExpr> others);

  // Whether `expr` is a size or a stride, but for a constant factor.
  bool Has(const ir::SizeExpr& expr) const;

  // The dimensions that depend on `symbol`.
  absl::Span<const ir::SizeExpr> With(const std::string& symbol) const;

  // Whether some reshape regroups `a` elements into `b`, or `b` into `a`, but for a common factor.
  bool Reshapes(const ir::SizeExpr& a, const ir::SizeExpr& b) const;
  // Whether `a` and `b` are a size before and after an expansion, or the stride that a slice or a
  // split leaves and the one that its result would have if it were contiguous.
  bool Resizes(const ir::SizeExpr& a, const ir::SizeExpr& b) const;

 private:
  static constexpr size_t kPoints = 16;
  using Values = std::array<double, kPoints>;
  using Key = std::array<float, kPoints>;  // Narrower, so that rounding makes no difference.

  static Key Ratio(const Values& a, const Values& b);
  static Key Exactly(const Values& values);
  static Key Direction(const Values& values);

  void AddGraph(const ir::Graph& graph);
  void AddShape(absl::Span<const ir::SizeExpr> sizes);
  void AddReshape(absl::Span<const ir::SizeExpr> from, absl::Span<const ir::SizeExpr> to);
  void AddResize(const ir::Node& node, absl::Span<const ir::SizeExpr> from,
                 absl::Span<const ir::SizeExpr> to);
  std::vector<Values> RunningProducts(absl::Span<const ir::SizeExpr> sizes) const;
  std::optional<Values> ValuesOf(const ir::SizeExpr& expr) const;

  absl::flat_hash_map<std::string, std::array<int64_t, kPoints>> points_;  // By input symbol.
  absl::flat_hash_map<std::string, std::vector<ir::SizeExpr>> by_symbol_;
  absl::flat_hash_set<std::string> dimensions_;  // As text.
  std::set<Key> sizes_;
  std::set<Key> reshapes_;
  std::set<std::pair<Key, Key>> resizes_;
};

}  // namespace regraft::pt2

#endif  // REGRAFT_SERIALIZATION_PT2_TRACED_SIZES_H_
