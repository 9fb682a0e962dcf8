#include "regraft/serialization/pt2/guards.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "regraft/graph/ir/size_parser.h"
#include "regraft/serialization/jagged_sizes.h"
#include "regraft/serialization/pt2/guard_sources.h"
#include "regraft/serialization/pt2/traced_sizes.h"
#include "regraft/serialization/pt2/tracing_guards.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::pt2 {
namespace {

using ir::SizeExpr;
using Op = SizeExpr::Op;

// The number of samples in each of the inputs: the keyed jagged tensors, or else the tensors.
std::vector<SizeExpr> BatchSizes(const ir::TreeSpec& inputs, absl::Span<const ir::Type> types) {
  std::vector<SizeExpr> batches;
  ForEachKeyedJagged(inputs, [&](const ir::TreeSpec& spec, size_t first) {
    batches.push_back(JaggedSizes(spec, types.subspan(first)).batch);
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
                                   absl::Span<const SymbolRange> ranges, const ir::Graph& graph,
                                   absl::Span<const ir::Type> input_types,
                                   ir::Interface& interface) {
  absl::flat_hash_set<std::string> seen;
  const auto add = [&](const SizeExpr& guard) {
    if (!guard.constant() && seen.insert(guard.ToString()).second)
      interface.guards.push_back(guard);
  };
  const TracedSizes sizes(graph, BatchSizes(interface.inputs, input_types));
  absl::flat_hash_map<std::string, bool> is_size;  // An int input is none, and may be negative.
  for (const ir::Type& type : input_types) {
    for (const SizeExpr& size : type.sizes) {
      size.ForEachSymbol([&](const std::string& symbol) { is_size[symbol] |= type.is_tensor(); });
    }
  }
  for (const auto& [symbol, min, max] : ranges) {
    if (!is_size.contains(symbol)) continue;
    if (min) {
      add(is_size[symbol] ? RelaxLowerBound(symbol, *min, sizes)
                          : SizeExpr::Apply(Op::kLe, {*min, SizeExpr::Symbol(symbol)}));
    }
    if (max) add(SizeExpr::Apply(Op::kLe, {SizeExpr::Symbol(symbol), *max}));
  }
  const GuardSources sources(interface.inputs, input_types);
  std::vector<SizeExpr> traced;
  std::vector<std::string> unread;
  for (std::string_view text : code) {
    const bool is_exact = absl::ConsumePrefix(&text, "bool");
    const SizeExpr guard = ir::ParseSizeExpr(sources.Resolve(text)).value_or(SizeExpr());
    if (guard.known() && is_exact) {
      add(guard);
    } else if (guard.known()) {
      traced.push_back(guard);
    } else if (absl::StrContains(text, ".size()") && !absl::StrContains(text, ".stride()")) {
      unread.emplace_back(text);
    }
  }
  std::ranges::for_each(RelaxGuards(traced, sizes), add);
  interface.fixed_batch = FixedBatch(interface, input_types);
  return unread;
}

}  // namespace regraft::pt2
