#include "regraft/swap/signature/text.h"

#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "regraft/graph/ir/text.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {
namespace {

using Axis = Signature::Axis;
using Port = Signature::Port;

ir::SizeExpr LengthOf(const Signature& signature, const Axis& axis) {
  using Op = ir::SizeExpr::Op;
  if (axis.kind == Axis::Kind::kUnknown) return {};
  if (axis.kind == Axis::Kind::kFixed) return axis.constant;
  const Signature::Size& size =
      axis.kind == Axis::Kind::kBatch ? *signature.batch : signature.sizes[axis.index];
  const ir::SizeExpr value = size.min == size.max ? size.min : ir::SizeExpr::Symbol(size.name);
  return ir::SizeExpr::Apply(Op::kAdd,
                             {ir::SizeExpr::Apply(Op::kMul, {value, axis.scale}), axis.constant});
}

std::string DescribeContainer(std::string_view type, const Port& port) {
  return absl::StrCat(type, port.keys.empty() ? "" : " of ", absl::StrJoin(port.keys, ", "),
                      port.weighted ? "; with weights" : "",
                      port.variable_stride ? "; variable stride" : "");
}

template <typename T>
std::string DescribeConstant(const T& constant) {
  if constexpr (std::is_same_v<T, std::monostate>) {
    return "null";
  } else {
    return ir::Print(ir::Argument(constant));
  }
}

}  // namespace

std::vector<const Port*> LeafPorts(absl::Span<const Port> ports) {
  std::vector<const Port*> leaves;
  for (const Port& port : ports) {
    if (port.kind != Port::Kind::kList && port.kind != Port::Kind::kDict) leaves.push_back(&port);
    const std::vector<const Port*> inner = LeafPorts(port.children);
    leaves.insert(leaves.end(), inner.begin(), inner.end());
  }
  return leaves;
}

std::string DescribeLength(const Signature& signature, const Axis& axis) {
  return LengthOf(signature, axis).ToString();
}

std::string DescribeType(const Signature& signature, const Port& port) {
  switch (port.kind) {
    case Port::Kind::kConstant:
      return "always " +
             std::visit([](const auto& value) { return DescribeConstant(value); }, port.constant);
    case Port::Kind::kNumber:
      if (port.dtype != c10::kLong) return port.dtype == c10::kBool ? "bool" : "float";
      if (port.count.kind == Axis::Kind::kUnknown) return "int";
      return absl::StrCat("int[", LengthOf(signature, port.count).ToString(), "]");
    case Port::Kind::kTensor: {
      std::vector<ir::SizeExpr> shape;
      shape.reserve(port.shape.size());
      for (const Axis& axis : port.shape) shape.push_back(LengthOf(signature, axis));
      return ir::Print(ir::Type::Tensor(std::string(DTypeName(port.dtype)), std::move(shape)));
    }
    case Port::Kind::kList:
      return "list";
    case Port::Kind::kDict:
      return "dict";
    case Port::Kind::kJaggedTensor:
      return DescribeContainer(kJaggedTensorSpec, port);
    case Port::Kind::kKeyedJaggedTensor:
      return DescribeContainer(kKeyedJaggedTensorSpec, port);
    case Port::Kind::kKeyedTensor:
      return DescribeContainer(kKeyedTensorSpec, port);
    case Port::Kind::kAny:
      break;
  }
  return "any";
}

std::string DescribeRange(const Signature::Size& size) {
  if (size.min == size.max) return absl::StrCat("fixed at ", size.min);
  return absl::StrCat("dynamic", size.min > 1 ? absl::StrCat(", at least ", size.min) : "",
                      size.max ? absl::StrCat(", at most ", *size.max) : "");
}

}  // namespace regraft::swap
