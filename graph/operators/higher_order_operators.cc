#include "regraft/graph/operators/higher_order_operators.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ATen/autocast_mode.h"
#include "ATen/ops/stack.h"
#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/runtime/dtype.h"
#include "regraft/graph/runtime/memory_limit.h"

namespace regraft {
namespace {

using List = Value::List;
using Values = absl::Span<const Value>;

// A node's subgraphs, during one call.
struct Bodies {
  absl::StatusOr<List> Run(size_t index, List inputs) const {
    return all[index](std::move(inputs), context);
  }

  absl::Span<const Body> all;
  const CallContext& context;
};

// The items of `parts`, with lists spread out.
List Spread(Values parts) {
  List items;
  for (const Value& part : parts) {
    const auto* list = part.As<List>();
    const Values spread = list ? Values(*list) : Values(&part, 1);
    items.insert(items.end(), spread.begin(), spread.end());
  }
  return items;
}

absl::StatusOr<bool> IsTrue(const Value& predicate) {
  if (const auto* truth = predicate.As<bool>()) return *truth;
  if (const auto* number = predicate.As<int64_t>()) return *number != 0;
  if (const auto* tensor = predicate.As<at::Tensor>()) return tensor->is_nonzero();
  return absl::InvalidArgumentError("the predicate is " + predicate.Describe());
}

absl::StatusOr<std::vector<at::Tensor>> Tensors(Values values) {
  std::vector<at::Tensor> tensors;
  for (const Value& value : values) {
    const auto* tensor = value.As<at::Tensor>();
    if (!tensor) return absl::InvalidArgumentError("expected a tensor, got " + value.Describe());
    tensors.push_back(*tensor);
  }
  return tensors;
}

// Runs `body(carried..., rows..., shared...)` for each row of `sequences`. Gives what the last
// call carried, then each further result stacked.
absl::StatusOr<List> Scan(Bodies bodies, List carried, const Value& sequences,
                          const Value& shared) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<at::Tensor> inputs, Tensors(Spread({sequences})));
  const int64_t steps = inputs.empty() ? 0 : inputs[0].size(0);
  if (steps == 0) return absl::InvalidArgumentError("there is nothing to iterate over");
  // Each step's results are kept, and even an empty tensor takes this much.
  MemoryLimit::Charge(steps, sizeof(c10::TensorImpl));
  std::vector<std::vector<at::Tensor>> columns;
  for (int64_t step = 0; step < steps; ++step) {
    List rows;
    for (const at::Tensor& input : inputs) rows.emplace_back(input.select(0, step));
    ABSL_ASSIGN_OR_RETURN(const List results, bodies.Run(0, Spread({carried, rows, shared})));
    if (results.size() < carried.size()) return absl::InvalidArgumentError("too few results");
    std::copy_n(results.begin(), carried.size(), carried.begin());
    ABSL_ASSIGN_OR_RETURN(const auto fresh, Tensors(Values(results).subspan(carried.size())));
    columns.resize(fresh.size());
    for (size_t i = 0; i < fresh.size(); ++i) columns[i].push_back(fresh[i]);
  }
  for (const std::vector<at::Tensor>& column : columns) carried.emplace_back(at::stack(column));
  return carried;
}

// (predicate, if true, if false, operands)
absl::StatusOr<List> Cond(Bodies bodies, Values arguments) {
  ABSL_ASSIGN_OR_RETURN(const bool taken, IsTrue(arguments[0]));
  return bodies.Run(taken ? 0 : 1, Spread(arguments.subspan(3)));
}

// (condition, body, carried, shared)
absl::StatusOr<List> WhileLoop(Bodies bodies, Values arguments) {
  List carried = Spread({arguments[2]});
  while (true) {
    List inputs = Spread({carried, arguments[3]});
    ABSL_ASSIGN_OR_RETURN(const List verdict, bodies.Run(0, inputs));
    ABSL_ASSIGN_OR_RETURN(const bool again, IsTrue(verdict.empty() ? Value() : verdict[0]));
    if (!again) return carried;
    ABSL_ASSIGN_OR_RETURN(carried, bodies.Run(1, std::move(inputs)));
  }
}

// (device, dtype, enabled, cache enabled, body, operands...)
//
// The device is the one that the body was traced on, for which the CPU stands here as it does in
// every call. An export's blocks for other devices do not get this far.
absl::StatusOr<List> Autocast(Bodies bodies, Values arguments) {
  namespace autocast = at::autocast;
  const absl::Cleanup restore = [enabled = autocast::is_autocast_enabled(at::kCPU),
                                 dtype = autocast::get_autocast_dtype(at::kCPU)] {
    autocast::set_autocast_enabled(at::kCPU, enabled);
    autocast::set_autocast_dtype(at::kCPU, dtype);
  };
  if (const auto* name = arguments[1].As<std::string>()) {
    ABSL_ASSIGN_OR_RETURN(const at::ScalarType dtype, ParseDType(*name));
    autocast::set_autocast_dtype(at::kCPU, dtype);
  }
  ABSL_ASSIGN_OR_RETURN(const bool enabled, IsTrue(arguments[2]));
  autocast::set_autocast_enabled(at::kCPU, enabled);
  return bodies.Run(0, Spread(arguments.subspan(5)));
}

// (body and a setting that does not matter here, in either order, operands...)
absl::StatusOr<List> Invoke(Bodies bodies, Values arguments) {
  return bodies.Run(0, Spread(arguments.subspan(2)));
}

struct HigherOrderOperator {
  std::string_view name;
  size_t bodies;
  size_t least_arguments;
  absl::StatusOr<List> (*run)(Bodies, Values);
  bool ends_with_invariants = false;
};

constexpr HigherOrderOperator kOperators[] = {
    {"higher_order.cond", 2, 4, Cond, true},
    {"higher_order.while_loop", 2, 4, WhileLoop, true},
    {"higher_order.map_impl", 1, 3,
     [](Bodies bodies, Values x) { return Scan(bodies, {}, x[1], x[2]); }, true},
    {"higher_order.scan", 1, 4,
     [](Bodies bodies, Values x) { return Scan(bodies, Spread({x[1]}), x[2], x[3]); }, true},
    {"higher_order.wrap_with_autocast", 1, 5, Autocast},
    {"higher_order.wrap_with_set_grad_enabled", 1, 2, Invoke},
    {"higher_order.invoke_subgraph", 1, 2, Invoke},
};

const HigherOrderOperator* FindOperator(std::string_view name) {
  const auto* found = std::ranges::find(kOperators, name, &HigherOrderOperator::name);
  return found == std::end(kOperators) ? nullptr : found;
}

}  // namespace

bool IsHigherOrderOperator(std::string_view name) { return FindOperator(name) != nullptr; }

std::optional<ir::Argument::List> InvariantOperands(const ir::Node& node) {
  const HigherOrderOperator* op = FindOperator(node.target());
  if (!op || !op->ends_with_invariants || node.arguments().size() != op->least_arguments) return {};
  const auto* operands = node.arguments().back().argument.As<ir::Argument::List>();
  return operands ? std::optional(*operands) : std::nullopt;
}

absl::StatusOr<Kernel> BindHigherOrderOperator(const ir::Node& node, std::vector<Body> bodies) {
  const HigherOrderOperator& op = *FindOperator(node.target());
  if (bodies.size() != op.bodies || node.arguments().size() < op.least_arguments) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it takes at least ", op.least_arguments, " arguments, ", op.bodies, " of them subgraphs"));
  }
  return [run = op.run, bodies = std::move(bodies), readers = ArgumentReader::ForNode(node)](
             Operands operands, absl::Span<Value> outputs,
             const CallContext& context) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(List results, run({bodies, context}, ReadAll(readers, operands)));
    return SetOutputs(absl::MakeSpan(results), outputs);
  };
}

}  // namespace regraft
