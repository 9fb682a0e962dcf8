// Picking entries by constant indices, as the pairs of a model's fields are.

#include <algorithm>
#include <utility>

#include "regraft/graph/regions/site.h"

namespace regraft::regions {
namespace {

// The entries of `index` once it is broadcast to `sizes`, all counted from the start of `count`.
Dims ReadIndices(Site& site, const ir::Value* index, const Dims& sizes, int64_t count,
                 bool may_be_negative = true) {
  const std::optional<View> view = site.Tensor(index).Expand(sizes);
  Dims indices(tiles::Count(sizes));
  if (!site.ok() || !site.Require(view && site.builder.program().IsConstant(*view) &&
                                  index->type().dtype.starts_with("int") &&
                                  view->element == kernels::Element::kFloat)) {
    return indices;
  }
  std::ranges::transform(site.builder.program().Read(*view), indices.begin(), [&](float entry) {
    const auto given = static_cast<int64_t>(entry);
    return site.Require(given < count && given >= (may_be_negative ? -count : 0))
               ? (given + count) % count
               : 0;
  });
  return indices;
}

// Covers indices on neighbouring axes, whose common shape takes those axes' place.
Results Index(Site& site) {
  const View self = site.Tensor("self");
  const auto* given = site.call["indices"].As<ir::Argument::List>();
  if (!given || std::ssize(*given) > self.rank()) return {};
  const int64_t first = std::ranges::find_if(*given, &ir::Argument::value) - given->begin();
  const int64_t end = std::ssize(*given);
  const int64_t common_end = std::ssize(site.sizes) - (self.rank() - end);
  if (first == end || common_end < first) return {};
  const Dims common(site.sizes.begin() + first, site.sizes.begin() + common_end);

  Dims places(tiles::Count(common));
  Dims merged(self.sizes.begin(), self.sizes.begin() + first);
  merged.push_back(1);
  for (int64_t axis = first; axis < end; ++axis) {
    const Dims indices = ReadIndices(site, (*given)[axis].value(), common, self.sizes[axis]);
    for (size_t i = 0; i < places.size(); ++i)
      places[i] = places[i] * self.sizes[axis] + indices[i];
    merged.back() *= self.sizes[axis];
  }
  merged.insert(merged.end(), self.sizes.begin() + end, self.sizes.end());
  if (!site.ok() || self.count() / merged[first] * std::ssize(places) != tiles::Count(site.sizes))
    return {};
  return {
      *site.builder.Take(site.builder.Reshape(self, merged), first, places).Reshape(site.sizes)};
}

Results IndexSelect(Site& site) {
  const View self = site.Tensor("self");
  const int64_t axis = site.Axis("dim", self.rank());
  if (!site.ok() || std::ssize(site.sizes) != self.rank() ||
      self.count() / self.sizes[axis] * site.sizes[axis] != tiles::Count(site.sizes)) {
    return {};
  }
  return {site.builder.Take(
      self, axis,
      ReadIndices(site, site.call.operand("index"), {site.sizes[axis]}, self.sizes[axis], false))};
}

Results PairwiseDots(Site& site) {
  const View x = site.Tensor(site.call.node().Operands()[0]);
  if (x.rank() != 3 || x.sizes[0] != 1 || site.sizes.size() != 2) return {};
  const Dims rows = ReadIndices(site, site.call.operand("rows"), {site.sizes[1]}, x.sizes[1]);
  const Dims columns = ReadIndices(site, site.call.operand("columns"), {site.sizes[1]}, x.sizes[1]);
  std::vector<std::pair<int32_t, int32_t>> pairs;
  for (size_t i = 0; i < rows.size(); ++i) pairs.emplace_back(rows[i], columns[i]);
  const View vectors = site.builder.AsRows(x.Select(0, 0));
  return {
      site.builder.Add(tiles::Dots{kernels::PairwiseDots(pairs)}, {vectors}, {1, site.sizes[1]})};
}

}  // namespace

Results LowerIndexing(Site& site) {
  if (!site.GivesFloats()) return {};
  if (site.call.Is(ops::Op::kIndex)) return Index(site);
  if (site.call.Is(ops::Op::kIndexSelect)) return IndexSelect(site);
  return site.call.family() == ops::Family::kIndexing ? Results() : PairwiseDots(site);
}

}  // namespace regraft::regions
