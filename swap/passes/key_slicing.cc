#include "regraft/swap/passes/key_slicing.h"

#include <initializer_list>
#include <string_view>

#include "absl/algorithm/container.h"

namespace regraft::swap {
namespace {

using ir::Argument;

// The node that makes `value`, if it calls one of `ops`. Null for a null value, so that calls
// chain.
const ir::Node* MadeBy(const ir::Value* value, std::initializer_list<std::string_view> ops) {
  for (const std::string_view op : ops) {
    if (value && value->producer().Calls(op)) return &value->producer();
  }
  return nullptr;
}

ir::Value* Self(const ir::Node* node) { return node ? node->argument(0).value() : nullptr; }

bool IsOneOf(const Argument& argument, std::initializer_list<Argument> options) {
  const auto* list = argument.As<Argument::List>();
  for (const Argument& option : options) {
    if ((list && list->size() == 1 ? list->front() : argument) == option) return true;
  }
  return false;
}

// What `value` was before a cast between integer types or between floating-point ones, which keeps
// the numbers up to rounding.
const ir::Value* BeforeCast(const ir::Value* value) {
  const ir::Value* source = Self(MadeBy(value, {"aten.to.dtype", "aten._to_copy.default"}));
  const auto both_among = [&](std::initializer_list<std::string_view> dtypes) {
    return absl::c_linear_search(dtypes, source->type().dtype) &&
           absl::c_linear_search(dtypes, value->type().dtype);
  };
  const bool keeps =
      source && (both_among({"int32", "int64"}) || both_among({"float32", "float16", "bfloat16"}));
  return keeps ? source : value;
}

// The tensor of which `row` is row `index`, or null.
ir::Value* RowSource(const ir::Value* row, size_t index) {
  const auto position = static_cast<int64_t>(index);
  if (const ir::Node* unbind = MadeBy(row, {"aten.unbind.int"})) {
    return row->index() == index && IsOneOf(unbind->argument(1), {{}, 0}) ? Self(unbind) : nullptr;
  }
  if (const ir::Node* select = MadeBy(row, {"aten.select.int"})) {
    return IsOneOf(select->argument(1), {0}) && select->argument(2) == position ? Self(select)
                                                                                : nullptr;
  }
  const ir::Node* squeeze = MadeBy(row, {"aten.squeeze.dims", "aten.squeeze.dim"});
  const ir::Node* slice = MadeBy(Self(squeeze), {"aten.slice.Tensor"});
  const bool is_row = slice && IsOneOf(squeeze->argument(1), {0}) &&
                      slice->arguments().size() == 4 && IsOneOf(slice->argument(1), {0}) &&
                      slice->argument(2) == position && slice->argument(3) == position + 1;
  return is_row ? Self(slice) : nullptr;
}

// The lengths of which `matrix` is a view with a row for each key, or null.
ir::Value* LengthsOfMatrix(const ir::Value* matrix, size_t key_count) {
  ir::Value* lengths = Self(MadeBy(matrix, {"aten.view.default", "aten.reshape.default"}));
  const bool fits = lengths && lengths->type().sizes.size() == 1 &&
                    matrix->type().sizes.size() == 2 &&
                    matrix->type().sizes[0] == ir::SizeExpr(static_cast<int64_t>(key_count));
  return fits ? lengths : nullptr;
}

bool IsZeroColumn(const ir::Value* value) {
  const ir::Node* full = MadeBy(value, {"aten.full.default"});
  const bool is_zero =
      full ? IsOneOf(full->argument(1), {0})
           : MadeBy(value, {"aten.new_zeros.default", "aten.zeros.default"}) != nullptr;
  return is_zero && value->type().sizes.size() == 2 && value->type().sizes[1] == ir::SizeExpr(1);
}

ir::Value* LengthsOfOffsets(const ir::Value* offsets, size_t key_count, size_t index) {
  const ir::Node* cat = MadeBy(RowSource(offsets, index), {"aten.cat.default"});
  const std::vector<ir::Value*> parts = cat ? cat->Operands() : std::vector<ir::Value*>();
  if (parts.size() != 2 || !IsOneOf(cat->argument(1), {1, -1}) || !IsZeroColumn(parts[0])) {
    return nullptr;
  }
  const ir::Node* cumsum = MadeBy(BeforeCast(parts[1]), {"aten.cumsum.default"});
  if (!cumsum || !IsOneOf(cumsum->argument(1), {1, -1})) return nullptr;
  return LengthsOfMatrix(Self(cumsum), key_count);
}

// A tensor that has only offsets derives its lengths anew for each use.
bool SameLengths(const ir::Value* a, const ir::Value* b) {
  return a && b && (a == b || (OffsetsBehind(a) && OffsetsBehind(a) == OffsetsBehind(b)));
}

}  // namespace

std::optional<KeySlicingMatcher::Key> KeySlicingMatcher::Match(const ir::Value* ids,
                                                               const ir::Value* offsets,
                                                               const ir::Value* weights) {
  const ir::Node& split = ids->producer();
  Key key{Self(&split), nullptr, LengthsOfSplit(split), split.outputs().size(), ids->index()};
  if (!SameLengths(key.lengths, LengthsOfOffsets(offsets, key.key_count, key.index))) return {};
  if (!weights) return key;
  weights = BeforeCast(weights);
  const ir::Node& weights_split = weights->producer();
  if (!SameLengths(key.lengths, LengthsOfSplit(weights_split)) || weights->index() != key.index ||
      weights_split.outputs().size() != key.key_count) {
    return {};
  }
  key.weights = Self(&weights_split);
  return key;
}

ir::Value* KeySlicingMatcher::LengthsOfSplit(const ir::Node& split) {
  if (!split.Calls("aten.split_with_sizes.default")) return nullptr;
  const auto [entry, is_new] = splits_.try_emplace(&split, nullptr);
  const auto* sizes = split.argument(1).As<Argument::List>();
  if (!is_new || !sizes || sizes->size() != split.outputs().size() || !Self(&split)) {
    return entry->second;
  }
  const ir::Value* totals = nullptr;
  for (size_t i = 0; i < sizes->size(); ++i) {
    const ir::Node* item =
        MadeBy((*sizes)[i].value(), {"aten.item.default", "aten._local_scalar_dense.default"});
    const ir::Value* source = RowSource(Self(item), i);
    if (!source || (i > 0 && source != totals)) return nullptr;
    totals = source;
  }
  const ir::Node* sum = MadeBy(totals, {"aten.sum.dim_IntList"});
  if (!sum || !IsOneOf(sum->argument(1), {1, -1})) return nullptr;
  return entry->second = LengthsOfMatrix(Self(sum), sizes->size());
}

std::vector<const ir::Node*> KeySlicingMatcher::MatchedNodes() const {
  std::vector<const ir::Node*> nodes;
  for (const auto& [split, lengths] : splits_) {
    if (!lengths) continue;
    nodes.push_back(split);
    split->argument(1).ForEachItem(
        [&](const Argument& size) { nodes.push_back(&size.value()->producer()); });
  }
  return nodes;
}

ir::Value* OffsetsBehind(const ir::Value* lengths) {
  const ir::Node* diff = MadeBy(lengths, {"aten.diff.default"});
  return diff && diff->arguments().size() == 1 ? Self(diff) : nullptr;
}

}  // namespace regraft::swap
