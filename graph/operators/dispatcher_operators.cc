#include "regraft/graph/operators/dispatcher_operators.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/EmptyTensor.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/operators/find_operator.h"
#include "regraft/graph/operators/index_checks.h"
#include "regraft/graph/operators/ivalue_conversion.h"
#include "regraft/graph/operators/parameters.h"
#include "regraft/graph/ops/call.h"

namespace regraft {
namespace {

// Mapped weights are read-only, and borrowed.
bool HoldsBorrowedMemory(const c10::IValue& argument) {
  if (argument.isList()) return std::ranges::any_of(argument.toListRef(), HoldsBorrowedMemory);
  return argument.isTensor() && !argument.toTensor().storage().resizable();
}

// Some operators take their caller's word for sizes and strides, and here that is a file's.
bool FitsItsStorage(const Value& result) {
  const auto* tensor = result.As<at::Tensor>();
  if (!tensor || !tensor->has_storage() || tensor->is_nested() || tensor->is_quantized() ||
      tensor->numel() == 0) {
    return true;
  }
  return tensor->storage().data() &&
         at::detail::computeStorageNbytes(tensor->sizes(), tensor->strides(), tensor->itemsize(),
                                          tensor->storage_offset()) <= tensor->storage().nbytes();
}

class DispatcherCall {
 public:
  static absl::StatusOr<Kernel> Bind(const c10::OperatorHandle& op, const ir::Node& node) {
    const std::vector<c10::Argument>& parameters = op.schema().arguments();
    std::vector<std::optional<c10::IValue>> given(parameters.size());
    DispatcherCall call(op, FindIndexCheck(node));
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
        call.variables_.push_back(
            {*position, std::move(readers[i]), WritesTo(node, op.schema(), parameters[*position])});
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

  absl::Status operator()(Operands operands, absl::Span<Value> outputs, const CallContext&) const {
    torch::jit::Stack stack = prebound_;
    for (const auto& [position, reader, is_written] : variables_) {
      const c10::Argument& parameter = op_.schema().arguments()[position];
      ABSL_ASSIGN_OR_RETURN(stack[position], ToIValue(reader.Read(operands), parameter));
      // A backstop for an operator that hides a view, and for a graph that no export gave.
      if (is_written && HoldsBorrowedMemory(stack[position])) {
        return absl::FailedPreconditionError("it would write to memory that the call does not own");
      }
    }
    if (check_indices_) {
      ABSL_RETURN_IF_ERROR(check_indices_(absl::MakeSpan(stack)));
    }
    op_.callBoxed(stack);
    Value::List results;
    results.reserve(outputs.size());
    for (c10::IValue& result : stack) AppendResult(std::move(result), results);
    if (!std::ranges::all_of(results, FitsItsStorage)) {
      return absl::InvalidArgumentError("its result is a view of memory outside its storage");
    }
    // An export may leave out the results of a call that is there for its effect, or give it a
    // None.
    if (outputs.empty() || (results.empty() && outputs.size() == 1)) return absl::OkStatus();
    return SetOutputs(absl::MakeSpan(results), outputs);
  }

 private:
  struct Variable {
    size_t position;
    ArgumentReader reader;
    bool is_written;
  };

  DispatcherCall(const c10::OperatorHandle& op, IndexCheck check_indices)
      : op_(op), check_indices_(check_indices) {}

  c10::OperatorHandle op_;
  IndexCheck check_indices_;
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
  return op && ops::IsATen(call.target()) && !op->hasTag(at::Tag::nondeterministic_seeded);
}

bool DrawsRandomNumbers(const ir::Node& call) {
  const std::optional<c10::OperatorHandle> op = FindOperator(call.target(), {});
  if (!op || !op->hasTag(at::Tag::nondeterministic_seeded)) return false;
  // Dropout, attention and recurrent layers have the tag for what they do in training.
  for (const char* name : {"train", "training", "dropout_p"}) {
    const ir::Argument& given = call.argument(name);
    const bool is_off = given.is_none() || given == ir::Argument(false) ||
                        given == ir::Argument(0.0) || given == ir::Argument(0);
    if (is_off && op->schema().argumentIndexWithName(name)) return false;
  }
  return true;
}

bool RunsOn(c10::DeviceType device, const ir::Node& call, const Extensions& extensions) {
  const std::optional<c10::OperatorHandle> op = FindOperator(call.target(), extensions);
  return op && (ops::IsATen(call.target()) ||
                op->hasKernelForDispatchKey(c10::computeDispatchKey({}, {}, c10::Device(device))));
}

}  // namespace regraft
