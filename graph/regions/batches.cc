#include "regraft/graph/regions/batches.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "regraft/graph/ops/axis_maps.h"
#include "regraft/graph/planning/at_load.h"

namespace regraft::regions {
namespace {

// Each takes a pass over the graph.
constexpr size_t kMaxBatches = 8;

template <typename Key>
std::vector<Key> Commonest(const std::map<Key, int>& counts, size_t limit) {
  std::vector<Key> keys;
  for (const auto& [key, count] : counts) keys.push_back(key);
  std::ranges::sort(keys, {}, [&](const Key& key) { return std::pair(-counts.at(key), key); });
  keys.resize(std::min(keys.size(), limit));
  return keys;
}

// `symbol // divisor`.
using Quotient = std::pair<std::string, int64_t>;

std::optional<Quotient> AsQuotient(const ir::SizeExpr& size) {
  const bool divides = size.op() == ir::SizeExpr::Op::kFloorDiv && size.operands().size() == 2;
  const auto& linear = (divides ? size.operands()[0] : size).linear();
  const int64_t divisor = divides ? size.operands()[1].constant().value_or(0) : 1;
  if (!linear || linear->scale != 1 || linear->offset != 0 || divisor < 1) return std::nullopt;
  return Quotient(linear->symbol, divisor);
}

// Sorts sizes into those that must be equal. An export does not always say so, as of the batch of
// the dense features and that of the sparse ones, but a call that lines them up does.
class EqualSizes {
 public:
  void Learn(const ir::Node& node) {
    for (const auto& [operand, axes] : ops::AxisMapsOf(node).value_or(ops::AxisMaps())) {
      for (size_t axis = 0; axis < axes.size(); ++axis) {
        if (axes[axis] == ops::kMixed) continue;
        const std::optional<Quotient> from = AsQuotient(operand->type().sizes[axis]);
        const std::optional<Quotient> to = AsQuotient(node.output()->type().sizes[axes[axis]]);
        if (from && to && First(*from) != First(*to)) equal_to_.emplace(First(*from), First(*to));
      }
    }
  }

  // The same for all sizes that are equal.
  Quotient First(Quotient size) const {
    while (equal_to_.contains(size)) size = equal_to_.at(size);
    return size;
  }

  Batch BatchOf(const Quotient& first) const {
    Batch batch{{first}};
    for (const auto& [size, other] : equal_to_) {
      if (First(size) == first) batch.multiples.insert(size);
    }
    return batch;
  }

 private:
  std::map<Quotient, Quotient> equal_to_;
};

}  // namespace

std::vector<Batch> FindBatches(const ir::Graph& graph) {
  EqualSizes equal;
  std::map<Quotient, int> uses;
  std::map<int64_t, int> first_sizes;
  for (const ir::Node* node : graph.Nodes()) {
    if (node->Operands().size() > 1) equal.Learn(*node);
    for (const ir::Value* output : node->outputs()) {
      const std::vector<ir::SizeExpr>& sizes = output->type().sizes;
      if (output->type().dtype != "float32" || sizes.empty() || IsConstant(*output)) continue;
      for (const ir::SizeExpr& size : sizes) {
        const std::optional<Quotient> quotient = AsQuotient(size);
        if (quotient) ++uses[*quotient];
        if (!quotient && size.linear())
          size.ForEachSymbol([&](const std::string& symbol) { ++uses[{symbol, 1}]; });
      }
      if (sizes[0].constant() > 1) ++first_sizes[*sizes[0].constant()];
    }
  }
  std::map<Quotient, int> uses_of_all;
  for (const auto& [size, count] : uses) uses_of_all[equal.First(size)] += count;

  std::vector<Batch> batches;
  for (const Quotient& first : Commonest(uses_of_all, kMaxBatches))
    batches.push_back(equal.BatchOf(first));
  // Between layers that take the time first, most tensors start with that, but the results do not.
  std::map<int64_t, int> of_results;
  for (const ir::Value* result : graph.output_node().Operands()) {
    const std::vector<ir::SizeExpr>& sizes = result->type().sizes;
    if (result->type().is_tensor() && !sizes.empty() && sizes[0].constant() > 1)
      ++of_results[*sizes[0].constant()];
  }
  for (const auto* counts : {&of_results, &first_sizes}) {
    for (const int64_t size : Commonest(*counts, 1)) {
      if (batches.empty() || batches.back().fixed != size) batches.push_back({.fixed = size});
    }
  }
  batches.push_back({.fixed = 1});
  return batches;
}

std::optional<Batch> FindLeadingBatch(const ir::Graph& graph) {
  std::map<std::string, int> leads;
  std::vector<ir::Value*> ends = graph.Inputs();
  for (ir::Value* result : graph.output_node().Operands()) ends.push_back(result);
  for (const ir::Value* value : ends) {
    if (!value->type().is_tensor() || value->type().sizes.empty()) continue;
    value->type().sizes[0].ForEachSymbol([&](const std::string& symbol) { ++leads[symbol]; });
  }
  std::optional<Batch> best;
  for (int most = 0; const Batch& batch : FindBatches(graph)) {
    int count = 0;
    for (const auto& [symbol, multiple] : batch.multiples) count += leads[symbol];
    if (count > most) best = batch;
    most = std::max(most, count);
  }
  return best;
}

}  // namespace regraft::regions
