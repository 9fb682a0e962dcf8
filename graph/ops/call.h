#ifndef REGRAFT_GRAPH_OPS_CALL_H_
#define REGRAFT_GRAPH_OPS_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "regraft/graph/ir/graph.h"
#include "regraft/graph/ops/op.h"

namespace regraft::ops {

// A node, seen as what it does and not as how it is spelled. The node must outlive it.
//
//   const ops::Call call(node);
//   if (call.Is(Op::kCat) && call.Axis("dim", rank) == 1) ...
class Call {
 public:
  explicit Call(const ir::Node& node);

  const ir::Node& node() const { return node_; }

  // kUnknown and kNone for any other operator, and for a node that calls none.
  Op op() const;
  Family family() const;

  // Whether this is a form that puts its result into an argument, such as `add_` or `add.out`.
  // It misses the `kOther`s' forms with several such results, as in `topk.values`; effects do not.
  bool writes() const { return in_place_ || has_out_; }

  // Whether it calls one of `ops` and writes to nothing.
  template <typename... Ops>
  bool Is(Ops... ops) const {
    return !writes() && ((op() == ops) || ...);
  }

  // Whether it calls `op` on its first argument, in place.
  bool IsInPlace(Op op) const { return in_place_ && this->op() == op; }

  // Whether it is a comparison or a logical operator, whose result is of bools unless it is in
  // place.
  bool GivesTruths() const { return op() >= Op::kEqual && op() <= Op::kNot; }

  // The argument that the operator's row calls `name`, whether it was given by position or by any
  // of its names, or else its default. One that the row does not list is found by name alone.
  const ir::Argument& operator[](std::string_view name) const;

  // Null unless that argument is a value.
  ir::Value* operand(std::string_view name) const { return (*this)[name].value(); }

  // That argument as an axis of a tensor of `rank`, counted from the front. Nothing if it is none.
  std::optional<int64_t> Axis(std::string_view name, int64_t rank) const;

 private:
  friend std::string NameOf(Op op);
  struct Operator;
  struct Index;

  const ir::Node& node_;
  const Operator* operator_ = nullptr;
  bool in_place_ = false;
  bool has_out_ = false;
};

// The target of a node that is to call `op`.
std::string NameOf(Op op);

// The target that gives a new tensor, of a call that works in place.
std::string NameOfOutOfPlace(const Call& call);

// A `reshape` for a `view`, which fails where that would copy. Nothing for any other call.
std::optional<ir::NodeDef> AsReshape(const Call& call);

// Whether the node adds, subtracts or multiplies Python's numbers.
bool IsSizeArithmetic(const ir::Node& node);

// The call's operator, or the nearest for what the table does not tell apart: a comparison or `and`
// of Python's numbers is that of tensors, `max()` and `any()` are kLargest, and `min()` and `all()`
// are kSmallest. Its operands are then its first arguments.
Op NearestOp(const Call& call);

// Whether `target` is one of the operators that come with libtorch.
bool IsATen(std::string_view target);

// `argument` as an axis of a tensor of `rank`, counted from the front. Nothing if it is none.
std::optional<int64_t> ReadAxis(const ir::Argument& argument, int64_t rank);

// Whether `argument` is that number, as an int or a float.
inline bool IsNumber(const ir::Argument& argument, int number) {
  return argument == ir::Argument(number) || argument == ir::Argument(static_cast<double>(number));
}

inline int64_t Rank(const ir::Value& value) { return std::ssize(value.type().sizes); }

inline bool IsSizeQuery(const ir::Node& node) { return Call(node).family() == Family::kSizeQuery; }

}  // namespace regraft::ops

#endif  // REGRAFT_GRAPH_OPS_CALL_H_
