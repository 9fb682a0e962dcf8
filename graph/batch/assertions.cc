#include "regraft/graph/batch/assertions.h"

#include "absl/container/flat_hash_map.h"
#include "regraft/graph/ops/call.h"

namespace regraft::batch {
namespace {

using ops::Op;

// What becomes of a number, or of a truth as 0 or 1, when samples are added. So a condition that
// falls or stays holds for each part if it holds for the whole.
enum class Trend {
  kUnknown,
  kStays,
  kRises,
  kFalls,
  kTally,  // It rises from 0, being a number of samples or ids, or a sum of such.
};

bool NeverFalls(Trend trend) {
  return trend == Trend::kStays || trend == Trend::kRises || trend == Trend::kTally;
}
bool NeverRises(Trend trend) { return trend == Trend::kStays || trend == Trend::kFalls; }

class Trends {
 public:
  explicit Trends(const FlowState& state) : state_(state) {}

  Trend Of(const ir::Argument& argument) const {
    const Flow& flow = state_.Of(argument.value());
    if (flow.kind == Flow::Kind::kFixed && flow.apart) return Trend::kStays;
    const auto found = trends_.find(argument.value());
    return found == trends_.end() ? Trend::kUnknown : found->second;
  }

  void Follow(const ops::Call& call) {
    if (call.node().outputs().size() == 1 && !call.writes())
      trends_[call.node().output()] = OfCall(call);
  }

 private:
  Trend OfCall(const ops::Call& call) const {
    const ir::Node& node = call.node();
    if (call.Is(Op::kSize, Op::kOtherSizeQuery)) return Trend::kTally;
    const auto& arguments = node.arguments();
    if (arguments.empty()) return Trend::kUnknown;
    const ir::Argument& a = arguments[0].argument;
    const ir::Argument& b = arguments[arguments.size() > 1].argument;
    switch (const Op op = ops::NearestOp(call)) {
      case Op::kItem:
        return state_.Of(a.value()).kind == Flow::Kind::kCounts ? Trend::kTally : Of(a);
      case Op::kAlias:
      case Op::kClone:
        return Of(a);
      case Op::kLargest:
      case Op::kSmallest:
        if (!state_.Of(a.value()).splits_by_sample()) return Trend::kUnknown;
        return op == Op::kLargest ? Trend::kRises : Trend::kFalls;
      case Op::kAdd:
        return Of(a) == Trend::kTally && Of(b) == Trend::kTally ? Trend::kTally : Trend::kUnknown;
      case Op::kAnd:
        return NeverRises(Of(a)) && NeverRises(Of(b)) ? Trend::kFalls : Trend::kUnknown;
      case Op::kNot:
        return NeverFalls(Of(a)) ? Trend::kFalls : Trend::kUnknown;
      case Op::kEqual:
        return AreTallies(a, b) ? Trend::kStays : Trend::kUnknown;
      case Op::kLess:
      case Op::kLessOrEqual:
        return OfOrder(a, b, op == Op::kLessOrEqual);
      case Op::kGreater:
      case Op::kGreaterOrEqual:
        return OfOrder(b, a, op == Op::kGreaterOrEqual);
      default:
        return Trend::kUnknown;
    }
  }

  // Tracing asserts that the keys' ids are within all ids and add up to them, as they do in any
  // sound container.
  bool AreTallies(const ir::Argument& a, const ir::Argument& b) const {
    return Of(a) == Trend::kTally && Of(b) == Trend::kTally;
  }

  Trend OfOrder(const ir::Argument& low, const ir::Argument& high, bool may_be_equal) const {
    if (may_be_equal &&
        (AreTallies(low, high) || (ops::IsNumber(low, 0) && Of(high) == Trend::kTally)))
      return Trend::kStays;
    return NeverFalls(Of(low)) && NeverRises(Of(high)) ? Trend::kFalls : Trend::kUnknown;
  }

  const FlowState& state_;
  absl::flat_hash_map<const ir::Value*, Trend> trends_;
};

}  // namespace

const ir::Node* FindAssertionOnTheWholeBatch(const ir::Graph& graph, const FlowState& state) {
  Trends trends(state);
  for (const ir::Node* node : graph.Nodes()) {
    const ops::Call call(*node);
    trends.Follow(call);
    if (!call.Is(Op::kAssertScalar, Op::kOtherAssertion)) continue;
    const ir::Argument& checked = node->argument(0);
    // One that bounds a number, and takes no condition.
    const bool is_range = checked.value() && checked.value()->type().kind == ir::Type::Kind::kInt;
    const ir::Argument& least = call["min"];
    const Trend trend = trends.Of(checked);
    const bool holds =
        is_range ? trend == Trend::kStays ||
                       (trend == Trend::kTally && (least.is_none() || ops::IsNumber(least, 0)))
                 : NeverRises(trend);
    if (!holds) return node;
  }
  return nullptr;
}

}  // namespace regraft::batch
