#include "regraft/swap/passes/module_call.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/ops/call.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::swap {
namespace {

using ir::NodeKind;

// The `cat` that joins exactly these columns and is their only user, or null.
ir::Value* Joined(absl::Span<ir::Value* const> columns) {
  const auto used_once = [](const ir::Value* column) { return column->users().size() == 1; };
  if (!std::ranges::all_of(columns, used_once)) return nullptr;
  const ir::Node& user = *columns[0]->users()[0];
  const ops::Call cat(user);
  const bool joins = cat.Is(ops::Op::kCat) && user.outputs().size() == 1 &&
                     cat.Axis("dim", 2) == 1 && std::ranges::equal(user.Operands(), columns);
  return joins ? user.output() : nullptr;
}

class CallWriter {
 public:
  CallWriter(ir::Graph& graph, const ir::ModuleCall& module, ir::Node& position)
      : graph_(graph), module_(module), position_(position) {}

  ir::Value* Call(absl::Span<const Binding::Operand> operands) {
    ir::NodeDef call{
        .kind = NodeKind::kCallModule, .target = module_.path, .outputs = {{"result"}}};
    for (const auto& [keyword, structure] : operands) {
      call.arguments.push_back({keyword, Unflatten(structure)});
    }
    return Insert(std::move(call)).output();
  }

  absl::Span<ir::Value* const> Flatten(ir::Value* result, const ir::TreeSpec& spec,
                                       std::vector<ir::ValueDef> leaves) {
    return Insert({.kind = NodeKind::kFlatten,
                   .arguments = {{"", result}},
                   .outputs = std::move(leaves),
                   .spec = spec})
        .outputs();
  }

  // Gives each of `columns` a tensor of its own, as it had in the trace.
  std::vector<ir::Value*> FlattenAndSplit(ir::Value* result, const ir::TreeSpec& spec,
                                          absl::Span<ir::Value* const> columns) {
    const ir::Type& first = columns[0]->type();
    const ir::SizeExpr batch = first.sizes.empty() ? ir::SizeExpr() : first.sizes[0];
    ir::Value* values = Flatten(
        result, spec, {{"pooled", ir::Type::Tensor("float32", {batch, TotalWidth(spec)})}})[0];
    ir::NodeDef split{
        .target = ops::NameOf(ops::Op::kSplitBySizes),
        .arguments = {{"self", values},
                      {"split_sizes", ir::Argument::List(spec.sizes.begin(), spec.sizes.end())},
                      {"dim", 1}}};
    for (const ir::Value* column : columns) {
      split.outputs.push_back({column->name(), ir::Type::Tensor("float32", column->type().sizes)});
    }
    std::vector<ir::Value*> pieces;
    for (ir::Value* piece : Insert(std::move(split)).outputs()) {
      pieces.push_back(Cast(piece, columns[piece->index()]->type()));
    }
    return pieces;
  }

 private:
  ir::Argument Unflatten(const Structure& structure) {
    if (structure.spec.is_leaf()) return structure.leaves[0];
    if (structure.spec.is_none()) return {};
    ir::NodeDef def{.kind = NodeKind::kUnflatten, .outputs = {{"operand"}}, .spec = structure.spec};
    for (const ir::Argument& leaf : structure.leaves) def.arguments.push_back({"", leaf});
    return Insert(std::move(def)).output();
  }

  ir::Value* Cast(ir::Value* value, const ir::Type& type) {
    if (value->type().dtype == type.dtype) return value;
    return Insert({.target = ops::NameOf(ops::Op::kCast),
                   .arguments = {{"self", value}, {"dtype", type.dtype}},
                   .outputs = {{"cast", type}}})
        .output();
  }

  ir::Node& Insert(ir::NodeDef def) {
    def.module_stack = {module_};
    return graph_.InsertBefore(position_, std::move(def));
  }

  ir::Graph& graph_;
  const ir::ModuleCall& module_;
  ir::Node& position_;
};

}  // namespace

void InsertModuleCall(ir::Graph& graph, const ir::ModuleCall& module, const Binding& binding,
                      absl::FunctionRef<bool(const ir::Node&)> select) {
  std::vector<ir::Value*> traced = binding.columns.empty() ? binding.results : binding.columns;
  CallWriter writer(graph, module, FirstProducer(traced));
  ir::Value* result = writer.Call(binding.operands);
  for (const ir::Value* value : traced) {
    if (!value) continue;
    const ir::LoweringInfo& info = value->producer().lowering_info();
    result->producer().lowering_info().insert(info.begin(), info.end());
  }

  std::vector<ir::Value*> native;
  ir::Value* joined = binding.columns.empty() ? nullptr : Joined(binding.columns);
  if (binding.columns.empty() || joined) {
    if (joined) traced = {joined};
    std::vector<ir::ValueDef> leaves;
    for (const ir::Value* value : traced) {
      leaves.push_back(value ? ir::ValueDef{value->name(), value->type()} : ir::ValueDef());
    }
    const auto flattened = writer.Flatten(result, binding.result_spec, std::move(leaves));
    native.assign(flattened.begin(), flattened.end());
  } else {
    native = writer.FlattenAndSplit(result, binding.result_spec, traced);
  }
  for (size_t i = 0; i < traced.size(); ++i) {
    if (traced[i]) graph.ReplaceUses(*traced[i], native[i], select);
  }
}

ir::Node& FirstProducer(absl::Span<ir::Value* const> values) {
  ir::Node* first = nullptr;
  for (const ir::Value* value : values) {
    if (value && (!first || value->producer().IsBefore(*first))) first = &value->producer();
  }
  return *first;
}

Structure KeyedJagged(std::vector<std::string> keys, absl::Span<const ir::Argument> fields) {
  Structure kjt{{.type = std::string(kKeyedJaggedTensorSpec), .keys = std::move(keys)}};
  kjt.spec.children.resize(static_cast<size_t>(JaggedField::kInverseIndices) + 1,
                           ir::TreeSpec::None());
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].is_none()) continue;
    kjt.spec.children[i] = ir::TreeSpec();
    kjt.leaves.push_back(fields[i]);
  }
  return kjt;
}

ir::TreeSpec KeyedTensorSpec(std::vector<std::string> keys, std::vector<int64_t> widths) {
  return {std::string(kKeyedTensorSpec), std::move(keys), std::move(widths), {ir::TreeSpec()}};
}

ir::SizeExpr TotalWidth(const ir::TreeSpec& spec) {
  int64_t total = 0;
  for (const int64_t width : spec.sizes) {
    if (__builtin_add_overflow(total, width, &total)) return {};
  }
  return total;
}

}  // namespace regraft::swap
