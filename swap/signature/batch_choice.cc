#include "regraft/swap/signature/batch_choice.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

namespace regraft::swap {
namespace {

using ir::SizeExpr;
using Place = PlacedSize::Place;

SizeExpr SamplesOf(const PlacedSize& axis) {
  return SizeExpr::Apply(SizeExpr::Op::kAdd, {axis.size, axis.place == Place::kOffsets ? -1 : 0});
}

// What speaks for one symbol or constant.
struct Candidate {
  auto Rank() const {
    const bool is_likely = constant != 1 && (!outputs.empty() || (leads && !constant));
    return std::tuple(is_likely, outputs.size(), leads, !constant, has_bags, inputs, -first_output,
                      constant, -first_input);
  }

  std::optional<int64_t> constant;
  std::optional<int64_t> offset;  // The least with which an input has the symbol, unscaled.
  std::set<size_t> outputs;
  bool leads = false;
  bool has_bags = false;
  int64_t inputs = 0;
  int64_t first_input = 0;
  int64_t first_output = INT64_MAX;
};

using Key = std::pair<std::string, int64_t>;

Key KeyOf(const SizeExpr::Linear& size) { return {size.symbol, size.scale ? 0 : size.offset}; }

}  // namespace

std::optional<SizeExpr> ChooseBatch(absl::Span<const PlacedSize> inputs,
                                    absl::Span<const PlacedSize> outputs, bool must_lead) {
  std::map<Key, Candidate> candidates;
  for (const PlacedSize& axis : inputs) {
    const SizeExpr size = SamplesOf(axis);
    // A constant elsewhere is a width, and may equal a result's by chance.
    const Place last = must_lead ? Place::kFirst : size.constant() ? Place::kSecond : Place::kOther;
    if (axis.place > last || !size.linear() || size.linear()->scale < 0) continue;
    Candidate& candidate = candidates[KeyOf(*size.linear())];
    if (candidate.inputs++ == 0) candidate.first_input = &axis - inputs.data();
    candidate.constant = size.constant();
    candidate.leads |= axis.leads();
    candidate.has_bags |= axis.place <= Place::kOffsets;
    if (size.linear()->scale == 1) {
      candidate.offset = std::min(candidate.offset.value_or(INT64_MAX), size.linear()->offset);
    }
  }
  for (const PlacedSize& axis : outputs) {
    const PlacedSize* before = &axis == outputs.data() ? nullptr : &axis - 1;
    const bool follows_one =
        before && before->port == axis.port && before->leads() && before->size == 1;
    if (!axis.size.linear() || (axis.size.constant() && !axis.leads() && !follows_one)) continue;
    const auto found = candidates.find(KeyOf(*axis.size.linear()));
    if (found == candidates.end()) continue;
    Candidate& candidate = found->second;
    if (candidate.outputs.empty()) candidate.first_output = &axis - outputs.data();
    candidate.outputs.insert(axis.port);
  }
  const auto best = std::ranges::max_element(candidates, {},
                                             [](const auto& entry) { return entry.second.Rank(); });
  if (best == candidates.end()) return std::nullopt;
  const auto& [key, candidate] = *best;
  if (candidate.constant) return *candidate.constant;
  return SizeExpr::Apply(SizeExpr::Op::kAdd,
                         {SizeExpr::Symbol(key.first), candidate.offset.value_or(0)});
}

void MarkFixedBatch(int64_t batch, const SizeExpr& symbol, bool padded,
                    absl::Span<PlacedSize> inputs, absl::Span<PlacedSize> outputs) {
  const bool leads = std::ranges::any_of(
      inputs, [&](const PlacedSize& axis) { return axis.leads() && SamplesOf(axis) == batch; });
  std::set<size_t> marked;
  for (size_t i = 0; i < inputs.size(); ++i) {
    PlacedSize& axis = inputs[i];
    // Beside inputs that lead with the batch, [1, n] is one user's, whatever n is.
    const bool follows_steps = axis.place == Place::kSecond && !padded && i > 0 &&
                               (!leads || (batch != 1 && inputs[i - 1].size != 1));
    if ((axis.leads() || follows_steps) && SamplesOf(axis) == batch &&
        marked.insert(axis.port).second) {
      axis.size =
          SizeExpr::Apply(SizeExpr::Op::kAdd, {symbol, axis.place == Place::kOffsets ? 1 : 0});
    }
  }
  marked.clear();
  for (PlacedSize& axis : outputs) {
    const bool may_be = axis.leads() || (batch != 1 && axis.place != Place::kNever);
    if (may_be && axis.size == batch && marked.insert(axis.port).second) axis.size = symbol;
  }
  if (!padded) return;
  for (PlacedSize& axis : outputs) {
    const int64_t size = axis.size.constant().value_or(0);
    const bool might_be_cut = !marked.contains(axis.port) && size >= batch && size > 0 &&
                              ir::FloorModulo(size, batch) <= 1;
    if (might_be_cut || axis.place == Place::kNever) axis.size = SizeExpr();
  }
}

}  // namespace regraft::swap
