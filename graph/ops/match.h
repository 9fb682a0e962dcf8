#ifndef REGRAFT_GRAPH_OPS_MATCH_H_
#define REGRAFT_GRAPH_OPS_MATCH_H_

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ops/op.h"

// Patterns, which read like the expressions that they match. This one is `x @ x.mT`:
//
//   ir::Value* x = nullptr;
//   const Pattern gram =
//       Made(Op::kMatmul, {{"self", Capture(x)},
//                          {"other", Made(Op::kSwapLastAxes, {{"self", Capture(x)}})}});
//   if (gram.Matches(node)) ...
//
// Captures are set only when the whole pattern matches. A variable that is captured twice must get
// the same value both times.
namespace regraft::ops {

class Pattern {
 public:
  using Captures = std::vector<std::pair<ir::Value**, ir::Value*>>;
  using Test = std::function<bool(const ir::Argument&, Captures&)>;

  explicit Pattern(Test test) : test_(std::move(test)) {}

  bool Matches(const ir::Argument& argument) const;
  bool Matches(const ir::Value* value) const;  // Null matches nothing.
  bool Matches(const ir::Node& node) const;    // By its result, if it has only one.

  // For patterns that are made of others. Adds to `captures` if it matches, and sets none.
  bool Try(const ir::Argument& argument, Captures& captures) const;

  // Narrower patterns, which match only values. `variable` must outlive the pattern.
  Pattern As(ir::Value*& variable) const;
  Pattern Where(std::function<bool(const ir::Value&)> holds) const;
  // Its node gives nothing else, and has one use. So that node dies with its user.
  Pattern UsedOnce() const;

 private:
  Test test_;
};

Pattern Anything();
inline Pattern Capture(ir::Value*& variable) { return Anything().As(variable); }

// Exactly that constant, or None.
Pattern Equal(ir::Argument constant);
inline Pattern None() { return Equal({}); }

// That number, as an int or a float.
Pattern Number(int number);

// That axis of a tensor of `rank`, counted from either end, and alone or as a list of one.
Pattern Axis(int64_t axis, int64_t rank);

// A list of exactly these items.
Pattern List(std::vector<Pattern> items);

// A result of a call of `op` that writes to nothing, with arguments as Call names them.
using Arguments = std::vector<std::pair<std::string_view, Pattern>>;
Pattern Made(Op op, Arguments arguments = {});
// The same, of its in-place form.
Pattern MadeInPlace(Op op, Arguments arguments = {});

// The first of the two that matches. A later mismatch does not bring the second back.
Pattern operator|(Pattern first, Pattern second);

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_MATCH_H_
