#include "regraft/swap/passes/key_slicing.h"

#include <initializer_list>
#include <string_view>

#include "absl/algorithm/container.h"
#include "regraft/graph/ops/call.h"
#include "regraft/graph/ops/match.h"

namespace regraft::swap {
namespace {

using ops::Axis;
using ops::Capture;
using ops::Equal;
using ops::Made;
using ops::Op;
using ops::Pattern;

// Whether a cast gives `value` the numbers that its operand had, up to rounding.
bool KeepsNumbers(const ir::Value& value) {
  const ir::Value* source = ops::Call(value.producer()).operand("self");
  const auto both_among = [&](std::initializer_list<std::string_view> dtypes) {
    return absl::c_linear_search(dtypes, source->type().dtype) &&
           absl::c_linear_search(dtypes, value.type().dtype);
  };
  return source &&
         (both_among({"int32", "int64"}) || both_among({"float32", "float16", "bfloat16"}));
}

Pattern MaybeCast(const Pattern& source) {
  return (Made(Op::kCast, {{"self", source}}) | Made(Op::kCastCopy, {{"self", source}}))
             .Where(KeepsNumbers) |
         source;
}

// `whole[index]`.
Pattern Row(const Pattern& whole, size_t index) {
  const auto position = static_cast<int64_t>(index);
  const Pattern unbound = Made(Op::kUnbind, {{"self", whole}, {"dim", Equal(0)}});
  const Pattern slice = Made(Op::kSlice, {{"self", whole},
                                          {"dim", Equal(0)},
                                          {"start", Equal(position)},
                                          {"end", Equal(position + 1)},
                                          {"step", Equal(1)}});
  return unbound.Where([=](const ir::Value& row) { return row.index() == index; }) |
         Made(Op::kSelect, {{"self", whole}, {"dim", Equal(0)}, {"index", Equal(position)}}) |
         Made(Op::kSqueeze, {{"self", slice}, {"dim", Equal(0) | ops::List({Equal(0)})}});
}

// `lengths` as a matrix with a row for each key.
Pattern Matrix(ir::Value*& lengths, size_t key_count) {
  const auto is_flat = [](const ir::Value& value) { return ops::Rank(value) == 1; };
  return Made(Op::kReshape, {{"self", Capture(lengths).Where(is_flat)}})
      .Where([=](const ir::Value& matrix) {
        return ops::Rank(matrix) == 2 && matrix.type().sizes[0] == static_cast<int64_t>(key_count);
      });
}

ir::Value* LengthsOfOffsets(const ir::Value* offsets, size_t key_count, size_t index) {
  ir::Value* lengths = nullptr;
  const Pattern zero_column = (Made(Op::kZeros) | Made(Op::kFull, {{"fill_value", Equal(0)}}))
                                  .Where([](const ir::Value& zeros) {
                                    return ops::Rank(zeros) == 2 && zeros.type().sizes[1] == 1;
                                  });
  const Pattern ends =
      Made(Op::kCumsum, {{"self", Matrix(lengths, key_count)}, {"dim", Axis(1, 2)}});
  const Pattern all =
      Made(Op::kCat, {{"tensors", ops::List({zero_column, MaybeCast(ends)})}, {"dim", Axis(1, 2)}});
  return Row(all, index).Matches(offsets) ? lengths : nullptr;
}

// A tensor that has only offsets derives its lengths anew for each use.
bool SameLengths(const ir::Value* a, const ir::Value* b) {
  return a && b && (a == b || (OffsetsBehind(a) && OffsetsBehind(a) == OffsetsBehind(b)));
}

ir::Value* Source(const ir::Node& split) { return ops::Call(split).operand("self"); }

}  // namespace

std::optional<KeySlicingMatcher::Key> KeySlicingMatcher::Match(const ir::Value* ids,
                                                               const ir::Value* offsets,
                                                               const ir::Value* weights) {
  const ir::Node& split = ids->producer();
  Key key{Source(split), nullptr, LengthsOfSplit(split), split.outputs().size(), ids->index()};
  if (!SameLengths(key.lengths, LengthsOfOffsets(offsets, key.key_count, key.index))) return {};
  if (!weights) return key;
  ir::Value* piece = nullptr;
  if (!MaybeCast(Capture(piece)).Matches(weights)) return {};
  const ir::Node& weights_split = piece->producer();
  if (!SameLengths(key.lengths, LengthsOfSplit(weights_split)) || piece->index() != key.index ||
      weights_split.outputs().size() != key.key_count) {
    return {};
  }
  key.weights = Source(weights_split);
  return key;
}

ir::Value* KeySlicingMatcher::LengthsOfSplit(const ir::Node& split) {
  const ops::Call call(split);
  if (!call.Is(Op::kSplitBySizes)) return nullptr;
  const auto [entry, is_new] = splits_.try_emplace(&split, nullptr);
  const auto* sizes = call["split_sizes"].As<ir::Argument::List>();
  if (!is_new || !sizes || sizes->size() != split.outputs().size() || !Source(split)) {
    return entry->second;
  }
  ir::Value* first_totals = nullptr;
  for (size_t i = 0; i < sizes->size(); ++i) {
    ir::Value* totals = nullptr;
    if (!Made(Op::kItem, {{"self", Row(Capture(totals), i)}}).Matches((*sizes)[i])) return nullptr;
    if (i > 0 && totals != first_totals) return nullptr;
    first_totals = totals;
  }
  ir::Value* lengths = nullptr;
  const Pattern sums =
      Made(Op::kSum, {{"self", Matrix(lengths, sizes->size())}, {"dim", Axis(1, 2)}});
  return entry->second = sums.Matches(first_totals) ? lengths : nullptr;
}

std::vector<const ir::Node*> KeySlicingMatcher::MatchedNodes() const {
  std::vector<const ir::Node*> nodes;
  for (const auto& [split, lengths] : splits_) {
    if (!lengths) continue;
    nodes.push_back(split);
    ops::Call(*split)["split_sizes"].ForEachItem(
        [&](const ir::Argument& size) { nodes.push_back(&size.value()->producer()); });
  }
  return nodes;
}

ir::Value* OffsetsBehind(const ir::Value* lengths) {
  ir::Value* offsets = nullptr;
  const Pattern differences = Made(Op::kDiff, {{"self", Capture(offsets)},
                                               {"n", Equal(1)},
                                               {"prepend", ops::None()},
                                               {"append", ops::None()}});
  return differences.Matches(lengths) ? offsets : nullptr;
}

}  // namespace regraft::swap
