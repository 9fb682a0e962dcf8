#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/node_limit.h"
#include "regraft/serialization/model_file/graph_codec.h"
#include "regraft/serialization/model_file/wire_enums.h"
#include "regraft/serialization/schema/wire_values.h"

namespace regraft::model_file {
namespace {

using Values = std::vector<ir::Value*>;

absl::Status Unknown(std::string_view what) {
  return absl::DataLossError(absl::StrCat("it holds an unknown kind of ", what));
}

template <typename Table, typename WireEnum>
absl::StatusOr<typename Table::value_type> FromWire(const Table& table, WireEnum number,
                                                    std::string_view what) {
  if (static_cast<size_t>(number) >= table.size()) return Unknown(what);
  return table[static_cast<size_t>(number)];
}

absl::StatusOr<std::vector<ir::SizeExpr>> DecodeSizes(capnp::List<wire::Size>::Reader list);

absl::StatusOr<ir::SizeExpr> DecodeSize(wire::Size::Reader size) {
  using ir::SizeExpr;
  switch (size.which()) {
    case wire::Size::UNKNOWN:
      return SizeExpr();
    case wire::Size::LINEAR: {
      const auto linear = size.getLinear();
      const SizeExpr term = SizeExpr::Apply(
          SizeExpr::Op::kMul, {SizeExpr::Symbol(FromText(linear.getSymbol())), linear.getScale()});
      return SizeExpr::Apply(SizeExpr::Op::kAdd, {term, linear.getOffset()});
    }
    case wire::Size::COMPOUND: {
      const auto compound = size.getCompound();
      ABSL_ASSIGN_OR_RETURN(const SizeExpr::Op op, FromWire(kSizeOps, compound.getOp(), "size"));
      ABSL_ASSIGN_OR_RETURN(std::vector<SizeExpr> operands, DecodeSizes(compound.getOperands()));
      if (operands.size() < 2) return absl::DataLossError("a size lacks its operands");
      return SizeExpr::Apply(op, std::move(operands));
    }
  }
  return Unknown("size");
}

absl::StatusOr<std::vector<ir::SizeExpr>> DecodeSizes(capnp::List<wire::Size>::Reader list) {
  std::vector<ir::SizeExpr> sizes;
  for (const wire::Size::Reader size : list) {
    ABSL_ASSIGN_OR_RETURN(sizes.emplace_back(), DecodeSize(size));
  }
  return sizes;
}

absl::StatusOr<ir::Type> DecodeType(wire::Type::Reader type) {
  switch (type.which()) {
    case wire::Type::ANY:
      return ir::Type();
    case wire::Type::TENSOR: {
      ABSL_ASSIGN_OR_RETURN(auto sizes, DecodeSizes(type.getTensor().getSizes()));
      return ir::Type::Tensor(FromText(type.getTensor().getDtype()), std::move(sizes));
    }
    case wire::Type::INTEGER: {
      ir::Type integer{.kind = ir::Type::Kind::kInt};
      if (!type.hasInteger()) return integer;
      ABSL_ASSIGN_OR_RETURN(integer.sizes.emplace_back(), DecodeSize(type.getInteger()));
      return integer;
    }
    case wire::Type::REAL:
      return ir::Type{.kind = ir::Type::Kind::kFloat};
    case wire::Type::BOOLEAN:
      return ir::Type{.kind = ir::Type::Kind::kBool};
  }
  return Unknown("type");
}

ir::TreeSpec DecodeSpec(wire::TreeSpec::Reader spec) {
  ir::TreeSpec tree{FromText(spec.getType()), ToVector(spec.getKeys()), ToVector(spec.getSizes())};
  for (const auto child : spec.getChildren()) tree.children.push_back(DecodeSpec(child));
  return tree;
}

absl::StatusOr<ir::Argument> DecodeArgument(wire::Argument::Reader argument, const Values& values) {
  switch (argument.which()) {
    case wire::Argument::NONE:
      return ir::Argument();
    case wire::Argument::VALUE:
      if (argument.getValue() < values.size()) return ir::Argument(values[argument.getValue()]);
      return absl::DataLossError("a node uses a value that is not defined before it");
    case wire::Argument::BOOLEAN:
      return ir::Argument(argument.getBoolean());
    case wire::Argument::INTEGER:
      return ir::Argument(argument.getInteger());
    case wire::Argument::REAL:
      return ir::Argument(argument.getReal());
    case wire::Argument::TEXT:
      return ir::Argument(FromText(argument.getText()));
    case wire::Argument::LIST: {
      ir::Argument::List items;
      for (const wire::Argument::Reader item : argument.getList()) {
        ABSL_ASSIGN_OR_RETURN(items.emplace_back(), DecodeArgument(item, values));
      }
      return ir::Argument(std::move(items));
    }
    case wire::Argument::GRAPH: {
      ABSL_ASSIGN_OR_RETURN(ir::Graph graph, Decode(argument.getGraph()));
      return ir::Argument(std::make_shared<ir::Graph>(std::move(graph)));
    }
  }
  return Unknown("argument");
}

absl::StatusOr<ir::NodeDef> DecodeNode(wire::Node::Reader node, const Values& values) {
  ir::NodeDef def{.target = FromText(node.getTarget())};
  ABSL_ASSIGN_OR_RETURN(def.kind, FromWire(kNodeKinds, node.getKind(), "node"));
  for (const auto named : node.getArguments()) {
    ABSL_ASSIGN_OR_RETURN(ir::Argument argument, DecodeArgument(named.getArgument(), values));
    def.arguments.push_back({FromText(named.getName()), std::move(argument)});
  }
  for (const auto output : node.getOutputs()) {
    ABSL_ASSIGN_OR_RETURN(ir::Type type, DecodeType(output.getType()));
    def.outputs.push_back({FromText(output.getName()), std::move(type)});
  }
  if (node.hasSpec()) def.spec = DecodeSpec(node.getSpec());
  for (const auto call : node.getModuleStack()) {
    def.module_stack.push_back(
        {FromText(call.getPath()), FromText(call.getType()), call.getIndex()});
  }
  for (const auto entry : node.getLoweringInfo()) {
    ABSL_ASSIGN_OR_RETURN(def.lowering_info[FromText(entry.getName())],
                          DecodeArgument(entry.getArgument(), values));
  }
  return def;
}

}  // namespace

absl::StatusOr<ir::Graph> Decode(wire::Graph::Reader graph) {
  ABSL_RETURN_IF_ERROR(ir::CheckNodeCount(graph.getNodes().size()));
  ir::Graph decoded;
  Values values;
  for (const wire::Node::Reader node : graph.getNodes()) {
    ABSL_ASSIGN_OR_RETURN(ir::NodeDef def, DecodeNode(node, values));
    for (ir::Value* value : decoded.Append(std::move(def)).outputs()) values.push_back(value);
  }
  return decoded;
}

absl::StatusOr<ir::Interface> Decode(wire::Signature::Reader signature) {
  ir::Interface interface{DecodeSpec(signature.getInputs()), DecodeSpec(signature.getOutputs())};
  ABSL_ASSIGN_OR_RETURN(interface.guards, DecodeSizes(signature.getGuards()));
  const auto batch = signature.getBatch();
  if (!batch.isFixed() && !batch.isDynamic()) return Unknown("batch");
  if (batch.isFixed()) interface.fixed_batch = batch.getFixed();
  interface.keyword_inputs = signature.getKeywordInputs();
  interface.python_outputs = FromText(signature.getPythonOutputs());
  interface.python_parameters = FromText(signature.getPythonParameters());
  return interface;
}

}  // namespace regraft::model_file
