#include "regraft/serialization/pt2/guards.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/serialization/pt2/guard_sources.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::pt2 {
namespace {

using ir::SizeExpr;
using Op = SizeExpr::Op;
using SymbolValues = std::map<std::string, int64_t, std::less<>>;

constexpr int64_t kLeastTracedSize = 2;

// The least value that each of the inputs' symbols can have had in a trace.
SymbolValues LeastTracedValues(const ir::TreeSpec& inputs, absl::Span<const ir::Type> types) {
  SymbolValues least;
  for (const ir::Type& type : types) {
    for (const SizeExpr& size : type.sizes) {
      size.ForEachSymbol([&](const std::string& symbol) {
        // An int input is no size, and may well be 0 or 1 in a trace.
        least.try_emplace(symbol, type.is_tensor() ? kLeastTracedSize : INT64_MIN);
      });
    }
  }
  // A symbol may count a keyed jagged tensor's bags, of which two samples have two for each key.
  ForEachKeyedJagged(inputs, [&](const ir::TreeSpec& spec, size_t first) {
    for (const JaggedField field : {JaggedField::kLengths, JaggedField::kOffsets}) {
      const std::optional<size_t> leaf = LeafOf(spec, field);
      if (!leaf || types[first + *leaf].sizes.size() != 1) continue;
      const auto& count = types[first + *leaf].sizes[0].linear();
      if (!count || count->scale != 1 || count->offset < -1 || count->offset > 1) continue;
      least[count->symbol] = kLeastTracedSize * std::ssize(spec.keys) +
                             (field == JaggedField::kOffsets) - count->offset;
    }
  });
  return least;
}

// `expr` with `replacement` for its symbol, of which it has only one.
SizeExpr Substitute(const SizeExpr& expr, const SizeExpr& replacement) {
  if (const auto& linear = expr.linear()) {
    if (linear->scale == 0) return expr;
    const SizeExpr scaled =
        linear->scale == 1 ? replacement : SizeExpr::Apply(Op::kMul, {linear->scale, replacement});
    return linear->offset == 0 ? scaled : SizeExpr::Apply(Op::kAdd, {scaled, linear->offset});
  }
  std::vector<SizeExpr> operands;
  for (const SizeExpr& operand : expr.operands())
    operands.push_back(Substitute(operand, replacement));
  return SizeExpr::Apply(*expr.op(), std::move(operands));
}

SizeExpr ForgiveSmallSizes(const SizeExpr& guard, const SymbolValues& least) {
  std::set<std::string> symbols;
  guard.ForEachSymbol([&](const std::string& symbol) { symbols.insert(symbol); });
  const auto floor = symbols.size() == 1 ? least.find(*symbols.begin()) : least.end();
  if (guard.op() == Op::kEq || floor == least.end() || floor->second < 0) return guard;
  // An upper bound needs no change, and reads better in a message without one.
  const bool is_upper_bound = (guard.op() == Op::kLe || guard.op() == Op::kLt) &&
                              guard.operands().back().constant() && guard.operands()[0].linear() &&
                              guard.operands()[0].linear()->scale > 0;
  if (is_upper_bound) return guard;
  return Substitute(guard,
                    SizeExpr::Apply(Op::kMax, {floor->second, SizeExpr::Symbol(floor->first)}));
}

// The number of samples in each of the inputs: the keyed jagged tensors, or else the tensors.
std::vector<SizeExpr> BatchSizes(const ir::TreeSpec& inputs, absl::Span<const ir::Type> types) {
  std::vector<SizeExpr> batches;
  ForEachKeyedJagged(inputs, [&](const ir::TreeSpec& spec, size_t first) {
    const auto last_size = [&](JaggedField field) {
      const std::optional<size_t> leaf = LeafOf(spec, field);
      const bool has_size = leaf && !types[first + *leaf].sizes.empty();
      return has_size ? types[first + *leaf].sizes.back() : SizeExpr();
    };
    SizeExpr bags = last_size(JaggedField::kLengths);
    if (!bags.known()) bags = SizeExpr::Apply(Op::kAdd, {last_size(JaggedField::kOffsets), -1});
    batches.push_back(LeafOf(spec, JaggedField::kStrides)
                          ? last_size(JaggedField::kInverseIndices)
                          : SizeExpr::Apply(Op::kFloorDiv, {bags, std::ssize(spec.keys)}));
  });
  if (!batches.empty()) return batches;
  for (const ir::Type& type : types) {
    if (type.is_tensor() && !type.sizes.empty()) batches.push_back(type.sizes[0]);
  }
  return batches;
}

// The value of `size`, if it is a constant or a guard says that it equals one.
std::optional<int64_t> PinnedValue(const SizeExpr& size, absl::Span<const SizeExpr> guards) {
  if (size.constant()) return size.constant();
  for (const SizeExpr& guard : guards) {
    if (guard.op() != Op::kEq) continue;
    for (const size_t side : {0, 1}) {
      const SizeExpr& pinned = guard.operands()[side];
      const std::optional<int64_t> value = guard.operands()[1 - side].constant();
      if (value && pinned == size) return value;
      if (!value || !pinned.linear() || pinned.constant()) continue;
      const SizeExpr::Linear& linear = *pinned.linear();
      const std::optional<int64_t> solved = size.Evaluate([&](std::string_view symbol) {
        const SizeExpr scaled = SizeExpr::Apply(Op::kMul, {linear.offset, -1});
        const SizeExpr shifted = SizeExpr::Apply(Op::kAdd, {*value, scaled});
        return symbol == linear.symbol
                   ? SizeExpr::Apply(Op::kFloorDiv, {shifted, linear.scale}).constant()
                   : std::nullopt;
      });
      if (solved) return solved;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> FixedBatch(const ir::Interface& interface,
                                  absl::Span<const ir::Type> types) {
  std::optional<int64_t> largest;
  for (const SizeExpr& batch : BatchSizes(interface.inputs, types)) {
    const std::optional<int64_t> pinned = PinnedValue(batch, interface.guards);
    if (!pinned) return std::nullopt;
    largest = std::max(largest, pinned);
  }
  return largest;
}

}  // namespace

std::vector<std::string> AddGuards(absl::Span<const std::string> code,
                                   absl::Span<const SymbolRange> ranges,
                                   absl::Span<const ir::Type> input_types,
                                   ir::Interface& interface) {
  const SymbolValues least = LeastTracedValues(interface.inputs, input_types);
  absl::flat_hash_set<std::string> seen;
  const auto add = [&](const SizeExpr& guard) {
    if (guard.constant() || !seen.insert(guard.ToString()).second) return;
    interface.guards.push_back(ForgiveSmallSizes(guard, least));
  };
  for (const auto& [symbol, min, max] : ranges) {
    const auto floor = least.find(symbol);
    if (floor == least.end()) continue;
    if (min > floor->second) add(SizeExpr::Apply(Op::kLe, {*min, SizeExpr::Symbol(symbol)}));
    if (max) add(SizeExpr::Apply(Op::kLe, {SizeExpr::Symbol(symbol), *max}));
  }
  const GuardSources sources(interface.inputs, input_types);
  std::vector<std::string> unread;
  for (const std::string& text : code) {
    const std::string resolved = sources.Resolve(text);
    if (const SizeExpr guard = ir::ParseSizeExpr(resolved).value_or(SizeExpr()); guard.known()) {
      add(guard);
    } else if (absl::StrContains(text, ".size()") && !absl::StrContains(text, ".stride()")) {
      unread.push_back(text);
    }
  }
  interface.fixed_batch = FixedBatch(interface, input_types);
  return unread;
}

}  // namespace regraft::pt2
