#ifndef REGRAFT_SWAP_SIGNATURE_SIZE_SOLVER_H_
#define REGRAFT_SWAP_SIGNATURE_SIZE_SOLVER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/ir/size_expr.h"

namespace regraft::swap {

// Whether `size` is linear in one symbol.
inline bool IsVariable(const ir::SizeExpr& size) { return size.linear() && !size.constant(); }

// Reduces an export's size symbols to those that a request is free to choose. An export gives each
// input symbols of its own, and ties them with guards:
//
//   lengths[s1], dense[s2], s1 // 3 == s2     lengths[3*n], dense[n]
class SizeSolver {
 public:
  struct Range {
    std::optional<int64_t> min;
    std::optional<int64_t> max;
    int64_t example = 1;
  };
  using Ranges = std::map<std::string, Range, std::less<>>;  // By free symbol.

  // A symbol that is used nowhere yet.
  ir::SizeExpr NewSymbol();

  // `size` in terms of free symbols.
  ir::SizeExpr Resolve(const ir::SizeExpr& size);

  // Removes a symbol, `a`'s if possible, where the other side gives it exactly.
  void Equate(const ir::SizeExpr& a, const ir::SizeExpr& b);

  // Notes that `size` is a multiple of `divisor`, so that their quotient becomes linear.
  void Divide(const ir::SizeExpr& size, int64_t divisor);

  // Notes conditions that every request meets. `seen` are the sizes of the results.
  void Require(absl::Span<const ir::SizeExpr> guards, absl::Span<const ir::SizeExpr> seen);

  // Wishes for the examples: that `size` equals `other`, and that it is not zero.
  void PreferEqual(const ir::SizeExpr& size, const ir::SizeExpr& other);
  void PreferPositive(const ir::SizeExpr& size);

  // Bounds and an example for each of the free `symbols`. The search for examples is bounded.
  Ranges Solve(absl::Span<const std::string> symbols);

 private:
  ir::SizeExpr ResolveSymbol(const std::string& symbol);
  bool Eliminate(const ir::SizeExpr& size, const ir::SizeExpr& other);
  Ranges Bounds();
  void FindExamples(Ranges& ranges);

  std::map<std::string, ir::SizeExpr> replacements_;  // Each is linear, or unknown on overflow.
  std::vector<ir::SizeExpr> conditions_;
  std::vector<std::pair<ir::SizeExpr, ir::SizeExpr>> preferred_equal_;
  std::map<std::string, int64_t> preferred_least_;
  int64_t new_symbols_ = 0;
};

}  // namespace regraft::swap

#endif  // REGRAFT_SWAP_SIGNATURE_SIZE_SOLVER_H_
