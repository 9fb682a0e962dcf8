#include "regraft/graph/regions/lowering.h"

#include <algorithm>
#include <utility>

#include "regraft/graph/ir/describe.h"
#include "regraft/graph/planning/at_load.h"
#include "regraft/graph/planning/pairwise_dots_operator.h"
#include "regraft/graph/regions/site.h"

namespace regraft::regions {
namespace {

using kernels::Element;

constexpr size_t kMaxRank = 8;
constexpr int64_t kMaxConstantEntries = 1 << 24;
constexpr int64_t kMaxOwnFloats = 1 << 25;

Results LowerLookups(Site& site, const tiles::RowSource& source) {
  const std::vector<int64_t> widths = source.LocalWidths();
  const ir::Node& call = site.call.node().argument(0).value()->producer();
  site.builder.set_origin({site.call.node().output()->name(), call.target()});
  Results rows;
  for (int64_t feature = 0; feature < std::ssize(widths); ++feature) {
    const ir::Value* given = call.argument(feature).value();
    const View ids = site.Tensor(given);
    if (!site.ok() || !given->type().dtype.starts_with("int")) return {};
    if (site.builder.program().IsConstant(ids) && !site.IsSmallConstant(ids)) return {};
    Dims sizes = ids.sizes;
    sizes.push_back(widths[feature]);
    rows.push_back(
        *site.builder.Add(tiles::Lookup{&source, feature}, {ids}, {ids.count(), widths[feature]})
             .Reshape(sizes));
  }
  return rows;
}

Results LowerCall(Site& site) {
  if (site.call.node().Calls(kPairwiseDotsOperator)) return LowerIndexing(site);
  if (site.call.writes()) return {};
  if (site.call.Is(ops::Op::kPrelu)) return LowerPointwise(site);
  if (site.call.Is(ops::Op::kPad)) return LowerViewOrCopy(site);
  switch (site.call.family()) {
    using enum ops::Family;
    case kView:
    case kCopy:
    case kJoin:
    case kFill:
      return LowerViewOrCopy(site);
    case kPointwise:
      return LowerPointwise(site);
    case kReduction:
    case kAlongAxis:
    case kNorm:
      return LowerReductionOrNorm(site);
    case kProduct:
    case kAttention:
      return LowerProduct(site);
    case kRecurrent:
      return LowerRecurrent(site);
    case kIndexing:
      return LowerIndexing(site);
    default:
      return {};
  }
}

}  // namespace

std::optional<Element> ElementOf(const ir::Type& type) {
  if (!type.is_tensor()) return std::nullopt;
  if (type.dtype == "float32") return Element::kFloat;
  if (type.dtype == "bool") return Element::kBool;
  if (type.dtype == "int32") return Element::kInt32;
  return type.dtype == "int64" ? std::optional(Element::kInt64) : std::nullopt;
}

const tiles::RowSource* RowSourceOf(const ir::Node& node, const RowSources& sources) {
  const ir::Value* list =
      node.kind() == ir::NodeKind::kFlatten ? node.argument(0).value() : nullptr;
  if (!list || !sources || list->producer().kind() != ir::NodeKind::kCallModule ||
      list->users().size() != 1)
    return nullptr;
  const tiles::RowSource* source = sources(list->producer().target());
  const size_t count = node.outputs().size();
  const auto is_rows = [](const ir::Value* output) { return output->type().dtype == "float32"; };
  const bool fits =
      source && node.spec().type == ir::TreeSpec::kList && count > 0 &&
      source->LocalWidths().size() == count && list->producer().arguments().size() == count &&
      list->producer().Operands().size() == count && std::ranges::all_of(node.outputs(), is_rows);
  return fits ? source : nullptr;
}

bool Lowering::Lower(const ir::Node& node) {
  std::optional<Dims> sizes = node.outputs().empty() ? std::nullopt : SizesOf(*node.output());
  if (!sizes) return false;
  builder_.set_origin({node.output()->name(), ir::ModulePathOf(node)});
  Site site(*this, node, *std::move(sizes));
  const tiles::RowSource* source = RowSourceOf(node, row_sources());
  const Results results = source ? LowerLookups(site, *source) : LowerCall(site);
  if (!site.ok() || results.empty()) return false;
  for (const ir::Value* output : node.outputs()) {
    if (output->index() >= results.size()) {
      if (!output->users().empty()) return false;
    } else if (SizesOf(*output) != results[output->index()].sizes) {
      return false;
    } else {
      views_[output] = results[output->index()];
    }
  }
  return true;
}

bool Lowering::LowerAll(const ir::Graph& graph) {
  for (const ir::Node* node : graph.Nodes()) {
    // A module's call is lowered with the node that takes its result apart.
    const bool is_passed_over = node->kind() == ir::NodeKind::kInput ||
                                node->kind() == ir::NodeKind::kCallModule ||
                                node->outputs().empty() || node->output()->type().is_scalar();
    if (!is_passed_over && !Lower(*node)) return false;
    if (builder_.program().own_floats > kMaxOwnFloats) return false;
  }
  for (const ir::Value* result : graph.output_node().Operands()) {
    const std::optional<View> view = ViewOf(*result);
    if (!view) return false;
    builder_.set_origin({result->name(), ir::ModulePathOf(result->producer())});
    builder_.Output(*view);
  }
  return true;
}

std::optional<View> Lowering::ViewOf(const ir::Value& value) {
  if (const auto found = views_.find(&value); found != views_.end()) return found->second;
  std::optional<Dims> sizes = SizesOf(value);
  const std::optional<View> view =
      sizes ? surroundings_.bring_in(value, *std::move(sizes), builder_) : std::nullopt;
  if (view) views_[&value] = *view;
  return view;
}

std::optional<Dims> Lowering::SizesOf(const ir::Value& value) const {
  if (!ElementOf(value.type()) || value.type().sizes.size() > kMaxRank) return std::nullopt;
  std::optional<Dims> sizes = surroundings_.sizes_of(value);
  double entries = 1;
  for (const int64_t size : sizes.value_or(Dims{0}))
    entries *= static_cast<double>(std::max<int64_t>(size, 0));
  const auto limit =
      static_cast<double>(IsConstant(value) ? kMaxConstantEntries : tiles::kMaxEntries);
  return entries >= 1 && entries <= limit ? sizes : std::nullopt;
}

}  // namespace regraft::regions
