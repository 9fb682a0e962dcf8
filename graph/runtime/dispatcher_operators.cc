#include "regraft/graph/runtime/dispatcher_operators.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/runtime/ivalue_conversion.h"

namespace regraft {
namespace {

// A model file may not reach files, the terminal, the network or the process's own machinery.
constexpr std::string_view kForbiddenOperators[] = {"aten::from_file", "aten::_print",
                                                    "aten::save"};
constexpr std::string_view kForbiddenNamespaces[] = {
    "c10d",      "c10d_functional", "_c10d_functional", "_c10d_functional_autograd",
    "_dtensor",  "inductor",        "profiler",         "symm_mem",
    "debugprims"};

// These may return a view of an argument, though their schemas do not say so.
constexpr std::string_view kUndeclaredViews[] = {"aten::_unsafe_view",
                                                 "aten::alpha_dropout",
                                                 "aten::atleast_1d",
                                                 "aten::atleast_2d",
                                                 "aten::atleast_3d",
                                                 "aten::broadcast_tensors",
                                                 "aten::cartesian_prod",
                                                 "aten::conj_physical",
                                                 "aten::data",
                                                 "aten::dequantize",
                                                 "aten::diff",
                                                 "aten::dropout",
                                                 "aten::einsum",
                                                 "aten::feature_alpha_dropout",
                                                 "aten::feature_dropout",
                                                 "aten::flatten_dense_tensors",
                                                 "aten::lift",
                                                 "aten::meshgrid",
                                                 "aten::sum_to_size",
                                                 "aten::to_dense",
                                                 "aten::type_as",
                                                 "aten::unsafe_chunk",
                                                 "aten::unsafe_split",
                                                 "aten::unsafe_split_with_sizes"};

std::optional<c10::OperatorHandle> FindOperator(std::string_view name,
                                                const Extensions& extensions) {
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  if (parts.size() != 3 || absl::c_linear_search(kForbiddenNamespaces, parts[0])) return {};
  const auto mapped = extensions.operator_namespaces.find(parts[0]);
  const std::string qualified = absl::StrCat(
      mapped == extensions.operator_namespaces.end() ? parts[0] : mapped->second, "::", parts[1]);
  if (absl::c_linear_search(kForbiddenOperators, qualified)) return {};
  return c10::Dispatcher::singleton().findSchema(
      {qualified, parts[2] == "default" ? "" : parts[2]});
}

// Which of the schema's parameters the node's argument at `index` is for.
std::optional<size_t> ParameterOf(const ir::Node& node, size_t index,
                                  const c10::FunctionSchema& schema) {
  const std::string& name = node.arguments()[index].name;
  if (!name.empty()) return schema.argumentIndexWithName(name);
  return index < schema.arguments().size() ? std::optional(index) : std::nullopt;
}

bool IsWritten(const c10::Argument& parameter) {
  return parameter.alias_info() && parameter.alias_info()->isWrite();
}

class DispatcherCall {
 public:
  static absl::StatusOr<Kernel> Bind(const c10::OperatorHandle& op, const ir::Node& node) {
    const std::vector<c10::Argument>& parameters = op.schema().arguments();
    std::vector<std::optional<c10::IValue>> given(parameters.size());
    DispatcherCall call(op);
    std::vector<ArgumentReader> readers = ArgumentReader::ForNode(node);
    for (size_t i = 0; i < readers.size(); ++i) {
      const std::optional<size_t> position = ParameterOf(node, i, op.schema());
      if (!position || given[*position]) {
        return absl::InvalidArgumentError(absl::StrCat("argument ", i, " ('",
                                                       node.arguments()[i].name, "') does not fit ",
                                                       c10::toString(op.schema())));
      }
      given[*position].emplace();
      if (readers[i].is_constant()) {
        ABSL_ASSIGN_OR_RETURN(given[*position],
                              ToIValue(readers[i].Read({}), parameters[*position]));
      } else {
        call.variables_.push_back({*position, std::move(readers[i])});
      }
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!given[i]) given[i] = parameters[i].default_value();
      if (!given[i] && parameters[i].type()->kind() != c10::TypeKind::OptionalType) {
        return absl::InvalidArgumentError(
            absl::StrCat("the argument '", parameters[i].name(), "' is missing"));
      }
      call.prebound_.push_back(given[i].value_or(c10::IValue()));
    }
    return call;
  }

  absl::Status operator()(Operands operands, absl::Span<Value> outputs) const {
    torch::jit::Stack stack = prebound_;
    for (const auto& [position, reader] : variables_) {
      const c10::Argument& parameter = op_.schema().arguments()[position];
      ABSL_ASSIGN_OR_RETURN(stack[position], ToIValue(reader.Read(operands), parameter));
      // A backstop for an operator that hides a view: mapped weights are read-only, and borrowed.
      if (IsWritten(parameter) && stack[position].isTensor() &&
          !stack[position].toTensor().storage().resizable()) {
        return absl::FailedPreconditionError("it would write to memory that the call does not own");
      }
    }
    op_.callBoxed(stack);
    Value::List results;
    results.reserve(outputs.size());
    for (c10::IValue& result : stack) AppendResult(std::move(result), results);
    // An export may leave out the results of a call that is there for its effect, or give it a
    // None.
    if (outputs.empty() || (results.empty() && outputs.size() == 1)) return absl::OkStatus();
    return SetOutputs(absl::MakeSpan(results), outputs);
  }

 private:
  struct Variable {
    size_t position;
    ArgumentReader reader;
  };

  explicit DispatcherCall(const c10::OperatorHandle& op) : op_(op) {}

  c10::OperatorHandle op_;
  torch::jit::Stack prebound_;
  std::vector<Variable> variables_;
};

}  // namespace

bool IsDispatcherOperator(std::string_view name, const Extensions& extensions) {
  return FindOperator(name, extensions).has_value();
}

absl::StatusOr<Kernel> BindDispatcherOperator(const ir::Node& node, const Extensions& extensions) {
  const std::optional<c10::OperatorHandle> op = FindOperator(node.target(), extensions);
  if (!op) return absl::UnimplementedError("there is no such operator");
  return DispatcherCall::Bind(*op, node);
}

bool IsDeterministic(const ir::Node& call) {
  const std::optional<c10::OperatorHandle> op = FindOperator(call.target(), {});
  return op && call.target().starts_with("aten.") && !op->hasTag(at::Tag::nondeterministic_seeded);
}

bool RunsOn(c10::DeviceType device, const ir::Node& call, const Extensions& extensions) {
  const std::optional<c10::OperatorHandle> op = FindOperator(call.target(), extensions);
  return op && (call.target().starts_with("aten.") ||
                op->hasKernelForDispatchKey(c10::computeDispatchKey({}, {}, c10::Device(device))));
}

ir::EffectsOracle SchemaEffects(Extensions extensions) {
  return [extensions = std::move(extensions)](const ir::Node& node) {
    ir::Effects effects;
    const std::optional<c10::OperatorHandle> op = FindOperator(node.target(), extensions);
    if (!op) return effects;
    const c10::FunctionSchema& schema = op->schema();
    const bool hides_views = absl::c_linear_search(kUndeclaredViews, schema.name());
    for (size_t i = 0; i < node.arguments().size(); ++i) {
      const std::optional<size_t> position = ParameterOf(node, i, schema);
      if (!position) continue;
      const c10::Argument& parameter = schema.arguments()[*position];
      node.argument(i).ForEachItem([&](const ir::Argument& item) {
        if (!item.value()) return;
        if (parameter.alias_info() || hides_views) effects.viewed.push_back(item.value());
        if (IsWritten(parameter)) effects.written.push_back(item.value());
      });
    }
    return effects;
  };
}

}  // namespace regraft
