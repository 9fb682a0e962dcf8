#ifndef REGRAFT_GRAPH_IR_TYPE_H_
#define REGRAFT_GRAPH_IR_TYPE_H_

#include <string>
#include <utility>
#include <vector>

#include "regraft/graph/ir/size_expr.h"

namespace regraft::ir {

// What a value holds.
struct Type {
  enum class Kind {
    kAny,  // A structure, None, or something not recorded.
    kTensor,
    kInt,
    kFloat,
    kBool,
  };

  static Type Tensor(std::string dtype, std::vector<SizeExpr> sizes) {
    return {Kind::kTensor, std::move(dtype), std::move(sizes)};
  }

  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_scalar() const { return kind != Kind::kAny && kind != Kind::kTensor; }
  bool operator==(const Type&) const = default;

  Kind kind = Kind::kAny;
  // A tensor's element type, by torch's name: "float32", "int64".
  std::string dtype;
  // A tensor's shape. An int has one entry, its value, where that is known.
  std::vector<SizeExpr> sizes;
};

}  // namespace regraft::ir

#endif  // REGRAFT_GRAPH_IR_TYPE_H_
