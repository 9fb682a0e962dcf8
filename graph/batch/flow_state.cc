#include "regraft/graph/batch/flow_state.h"

#include "absl/base/no_destructor.h"

namespace regraft::batch {

const Flow& FlowState::Of(const ir::Value* value) const {
  static const absl::NoDestructor<Flow> fixed;
  const auto found = flows.find(value);
  return found == flows.end() ? *fixed : found->second;
}

Extent FlowState::Size(const ir::Value& value, int64_t axis) const {
  const std::vector<ir::SizeExpr>& sizes = value.type().sizes;
  return axis >= 0 && axis < std::ssize(sizes) ? Evaluate(sizes[axis]) : Extent();
}

Extent FlowState::Evaluate(const ir::SizeExpr& size) const {
  using Op = ir::SizeExpr::Op;
  const std::optional<int64_t> number = size.Evaluate([&](std::string_view symbol) {
    const auto found = batch_symbols.find(symbol);
    return found == batch_symbols.end() ? std::nullopt : found->second.constant();
  });
  if (number) return *number;
  if (const auto& linear = size.linear()) {
    const auto found = batch_symbols.find(linear->symbol);
    const bool is_bound = found != batch_symbols.end();
    return (is_bound ? found->second : Extent::Symbol(linear->symbol)) * linear->scale +
           linear->offset;
  }
  Extent result;
  if (size.op() == Op::kAdd || size.op() == Op::kMul || size.op() == Op::kFloorDiv) {
    result = Evaluate(size.operands()[0]);
    for (const ir::SizeExpr& operand : size.operands().subspan(1)) {
      const Extent next = Evaluate(operand);
      result = size.op() == Op::kAdd   ? result + next
               : size.op() == Op::kMul ? result * next
                                       : result / next;
    }
  }
  // Any other expression is as good as a symbol, unless the batch hides in it.
  if (result.known() || !size.known() || FollowsBatch(size)) return result;
  return Extent::Symbol(size.ToString());
}

bool FlowState::FollowsBatch(const ir::SizeExpr& size) const {
  bool follows = false;
  size.ForEachSymbol([&](const std::string& symbol) { follows |= batch_symbols.contains(symbol); });
  return follows;
}

}  // namespace regraft::batch
