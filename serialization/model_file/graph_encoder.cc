#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/overload.h"
#include "regraft/serialization/model_file/graph_codec.h"
#include "regraft/serialization/model_file/wire_enums.h"
#include "regraft/serialization/schema/wire_values.h"

namespace regraft::model_file {
namespace {

template <typename WireEnum, typename Table>
WireEnum ToWire(const Table& table, typename Table::value_type value) {
  return static_cast<WireEnum>(std::ranges::find(table, value) - table.begin());
}

void EncodeSize(const ir::SizeExpr& size, wire::Size::Builder out) {
  if (const auto& linear = size.linear()) {
    auto fields = out.initLinear();
    fields.setScale(linear->scale);
    if (linear->scale != 0) fields.setSymbol(ToText(linear->symbol));
    fields.setOffset(linear->offset);
  } else if (const auto op = size.op()) {
    auto fields = out.initCompound();
    fields.setOp(ToWire<wire::Size::Op>(kSizeOps, *op));
    Fill(fields.initOperands(size.operands().size()), size.operands(), EncodeSize);
  }
}

void EncodeType(const ir::Type& type, wire::Type::Builder out) {
  switch (type.kind) {
    case ir::Type::Kind::kAny:
      return out.setAny();
    case ir::Type::Kind::kTensor: {
      auto tensor = out.initTensor();
      tensor.setDtype(ToText(type.dtype));
      return Fill(tensor.initSizes(type.sizes.size()), type.sizes, EncodeSize);
    }
    case ir::Type::Kind::kInt:
      if (type.sizes.empty()) return out.adoptInteger({});
      return EncodeSize(type.sizes[0], out.initInteger());
    case ir::Type::Kind::kFloat:
      return out.setReal();
    case ir::Type::Kind::kBool:
      return out.setBoolean();
  }
}

void EncodeSpec(const ir::TreeSpec& spec, wire::TreeSpec::Builder out) {
  out.setType(ToText(spec.type));
  Fill(out.initKeys(spec.keys.size()), spec.keys);
  Fill(out.initSizes(spec.sizes.size()), spec.sizes);
  Fill(out.initChildren(spec.children.size()), spec.children, EncodeSpec);
}

void EncodeCall(const ir::ModuleCall& call, wire::Node::ModuleCall::Builder out) {
  out.setPath(ToText(call.path));
  out.setType(ToText(call.type));
  out.setIndex(call.index);
}

// Encodes one graph's nodes, in order, numbering their values.
class NodeEncoder {
 public:
  void operator()(const ir::Node* node, wire::Node::Builder out) {
    const auto encode_named = [this](const auto& named, wire::NamedArgument::Builder entry) {
      const auto& [name, argument] = named;
      entry.setName(ToText(name));
      EncodeArgument(argument, entry.initArgument());
    };
    out.setKind(ToWire<wire::Node::Kind>(kNodeKinds, node->kind()));
    out.setTarget(ToText(node->target()));
    Fill(out.initArguments(node->arguments().size()), node->arguments(), encode_named);
    Fill(out.initOutputs(node->outputs().size()), node->outputs(),
         [this](const ir::Value* value, wire::Node::Value::Builder entry) {
           entry.setName(ToText(value->name()));
           EncodeType(value->type(), entry.initType());
           numbers_.emplace(value, numbers_.size());
         });
    if (node->spec() != ir::TreeSpec()) EncodeSpec(node->spec(), out.initSpec());
    Fill(out.initModuleStack(node->module_stack().size()), node->module_stack(), EncodeCall);
    Fill(out.initLoweringInfo(node->lowering_info().size()), node->lowering_info(), encode_named);
  }

 private:
  void EncodeArgument(const ir::Argument& argument, wire::Argument::Builder out) const {
    std::visit(absl::Overload{
                   [&](std::monostate) { out.setNone(); },
                   [&](ir::Value* value) { out.setValue(numbers_.at(value)); },
                   [&](bool constant) { out.setBoolean(constant); },
                   [&](int64_t constant) { out.setInteger(constant); },
                   [&](double constant) { out.setReal(constant); },
                   [&](const std::string& constant) { out.setText(ToText(constant)); },
                   [&](const ir::Argument::List& items) {
                     Fill(out.initList(items.size()), items,
                          std::bind_front(&NodeEncoder::EncodeArgument, this));
                   },
                   [&](const ir::Argument::Subgraph& graph) { Encode(*graph, out.initGraph()); },
               },
               argument.variant());
  }

  absl::flat_hash_map<const ir::Value*, uint32_t> numbers_;
};

}  // namespace

void Encode(const ir::Graph& graph, wire::Graph::Builder out) {
  Fill(out.initNodes(graph.size()), graph.Nodes(), NodeEncoder());
}

void Encode(const ir::Interface& interface, wire::Signature::Builder out) {
  EncodeSpec(interface.inputs, out.initInputs());
  EncodeSpec(interface.outputs, out.initOutputs());
  Fill(out.initGuards(interface.guards.size()), interface.guards, EncodeSize);
  if (interface.fixed_batch) out.getBatch().setFixed(*interface.fixed_batch);
  out.setKeywordInputs(interface.keyword_inputs);
  out.setPythonOutputs(ToText(interface.python_outputs));
  out.setPythonParameters(ToText(interface.python_parameters));
}

}  // namespace regraft::model_file
