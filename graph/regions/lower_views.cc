// Views cost nothing: they only change how later steps read a buffer. Nothing in a region is
// written to, so a copy can be a view too.

#include <algorithm>
#include <numeric>

#include "regraft/graph/regions/site.h"

namespace regraft::regions {
namespace {

using ops::Op;

bool IsInteger(const ir::Value& value) { return value.type().dtype.starts_with("int"); }

Results One(const std::optional<View>& view) { return view ? Results{*view} : Results(); }

Dims AllAxes(const View& view) {
  Dims axes(view.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Results Reshape(Site& site, const View& self) {
  if (self.count() != tiles::Count(site.sizes)) return {};
  // Integers may not be copied, and only axes of size 1 come and go without a copy for certain.
  const bool is_trivial = self.Squeeze().sizes == View::Contiguous(0, site.sizes).Squeeze().sizes;
  if (IsInteger(*site.call.node().output()) && !is_trivial) return {};
  return {site.builder.Reshape(self, site.sizes)};
}

Results Cast(Site& site, View self) {
  const std::string& from = site.call.operand("self")->type().dtype;
  const std::string& to = site.call.node().output()->type().dtype;
  if (site.Has("layout") && site.call["layout"] != ir::Argument("strided")) return {};
  if (from == to) return {self};
  if (to == "float32") return {site.builder.AsFloats(self)};
  if (to == "bool") return {site(Function::kNotEqual, self, 0)};
  if (to == "int32" && from != "bool") return {};  // It may wrap.
  if (from == "float32") self.element = kernels::Element::kTruncatedFloat;
  return {self};
}

// The result's type gives the length, since the end may be the batch size.
Results Slice(Site& site, const View& self) {
  const int64_t axis = site.Axis("dim", self.rank());
  const Dims starts = site.Integers("start");
  const Dims steps = site.Integers("step");
  if (!site.ok() || std::ssize(site.sizes) != self.rank()) return {};
  const int64_t size = self.sizes[axis];
  const int64_t start = starts.empty()  ? 0
                        : starts[0] < 0 ? std::max<int64_t>(starts[0] + size, 0)
                                        : starts[0];
  const int64_t step = steps.empty() ? 1 : std::min(steps[0], size);
  if (step < 1 || start >= size || start + (site.sizes[axis] - 1) * step >= size) return {};
  return {self.Slice(axis, start, site.sizes[axis], step)};
}

Results Select(Site& site, const View& self) {
  const int64_t axis = site.Axis("dim", self.rank());
  const int64_t index = site.ok() ? site.Axis("index", self.sizes[axis]) : 0;
  return site.ok() ? Results{self.Select(axis, index)} : Results();
}

Results Split(Site& site, const View& self) {
  const int64_t axis = site.Axis("dim", self.rank());
  if (!site.ok()) return {};
  const bool unbinds = site.call.Is(Op::kUnbind);
  Results pieces;
  int64_t start = 0;
  for (const ir::Value* output : site.call.node().outputs()) {
    const std::optional<Dims> sizes = site.lowering.SizesOf(*output);
    if (!sizes || std::ssize(*sizes) != self.rank() - unbinds) return {};
    const int64_t length = unbinds ? 1 : (*sizes)[axis];
    pieces.push_back(unbinds ? self.Select(axis, start) : self.Slice(axis, start, length));
    start += length;
  }
  return start == self.sizes[axis] ? pieces : Results();
}

// Each axis gains one of stride 0, in front of it if the whole is repeated and else behind it.
Results Repeat(Site& site, View self) {
  if (const std::optional<View> expanded = self.Expand(site.sizes)) return {*expanded};
  const bool repeats_whole = site.call.Is(Op::kRepeat);
  while (repeats_whole && self.rank() < std::ssize(site.sizes)) self = self.Unsqueeze(0);
  if (self.rank() != std::ssize(site.sizes) || IsInteger(*site.call.node().output())) return {};
  for (int64_t axis = self.rank() - 1; axis >= 0; --axis) {
    if (site.sizes[axis] % self.sizes[axis] != 0) return {};
    const int64_t repeats = site.sizes[axis] / self.sizes[axis];
    const int64_t added = repeats_whole ? axis : axis + 1;
    self = self.Unsqueeze(added);
    self.sizes[added] = repeats;
  }
  return {site.builder.Reshape(self, site.sizes)};
}

Results Join(Site& site) {
  const int64_t axis = site.Axis("dim", std::ssize(site.sizes));
  Results pieces;
  for (const ir::Value* operand : site.call.node().Operands()) {
    View piece = site.Tensor(operand);
    if (!site.ok() || piece.rank() + site.call.Is(Op::kStack) != std::ssize(site.sizes)) return {};
    if (site.call.Is(Op::kStack)) piece = piece.Unsqueeze(axis);
    Dims joined = piece.sizes;
    joined[axis] = site.sizes[axis];
    if (joined != site.sizes) return {};
    pieces.push_back(piece);
  }
  if (pieces.empty() || IsInteger(*site.call.node().output())) return {};
  if (pieces.size() == 1 && site.GivesFloats()) return {site.builder.AsFloats(pieces[0])};
  return {site.builder.Join(pieces, axis)};
}

Results PadWithConstant(Site& site, View self) {
  const Dims widths = site.Integers("pad");
  const double fill = site.Number("value", 0);
  const auto is_plausible = [&](int64_t width) {
    return width >= 0 && width < tiles::Count(site.sizes);
  };
  if (!site.ok() || !site.GivesFloats() || std::ssize(widths) > 2 * self.rank() ||
      !std::ranges::all_of(widths, is_plausible) ||
      (site.Has("mode") && site.call["mode"] != ir::Argument("constant"))) {
    return {};
  }
  for (int64_t i = 0; 2 * i + 1 < std::ssize(widths) && self.count() <= tiles::Count(site.sizes);
       ++i) {
    self = Pad(site, self, self.rank() - 1 - i, widths[2 * i], widths[2 * i + 1], fill);
  }
  return {self};
}

Results Fill(Site& site) {
  if (!site.call.Is(Op::kZeros, Op::kOnes, Op::kFull) || !site.GivesFloats()) return {};
  return One(
      site.builder.Number(site.Number("fill_value", site.call.Is(Op::kOnes))).Expand(site.sizes));
}

Results Reorder(Site& site, const View& self) {
  Dims order = AllAxes(self);
  if (site.call.Is(Op::kPermute)) {
    order = site.Axes("dims", self.rank());
  } else if (site.call.Is(Op::kReverseAxes)) {
    std::ranges::reverse(order);
  } else if (self.rank() > 1 && site.call.Is(Op::kSwapLastAxes)) {
    std::swap(order.end()[-1], order.end()[-2]);
  } else if (self.rank() > 1 && site.call.Is(Op::kTranspose)) {
    std::swap(order[site.Axis("dim0", self.rank())], order[site.Axis("dim1", self.rank())]);
  } else if (self.rank() > 1) {
    const int64_t from = site.Axis("source", self.rank());
    order.erase(order.begin() + from);
    order.insert(order.begin() + site.Axis("destination", self.rank()), from);
  }
  return std::ssize(order) == self.rank() ? Results{self.Permute(order)} : Results();
}

}  // namespace

View Pad(Site& site, const View& value, int64_t axis, int64_t before, int64_t after, double fill) {
  const auto margin = [&](int64_t width) {
    Dims sizes = value.sizes;
    sizes[axis] = width;
    return *site.builder.Number(fill).Expand(sizes);
  };
  Results pieces = {value};
  if (before > 0) pieces.insert(pieces.begin(), margin(before));
  if (after > 0) pieces.push_back(margin(after));
  return site.builder.Join(pieces, axis);
}

Results LowerViewOrCopy(Site& site) {
  if (site.call.family() == ops::Family::kJoin) return Join(site);
  if (site.call.family() == ops::Family::kFill) return Fill(site);
  const View self = site.Tensor("self");
  if (!site.ok()) return {};
  switch (site.call.op()) {
    using enum Op;
    case kDropout:
      return site.call["train"] == ir::Argument(false) ? Results{self} : Results();
    case kAlias:
    case kClone:
    case kContiguous:
      return {self};
    case kCast:
    case kCastCopy:
    case kCastAs:
      return Cast(site, self);
    case kReshape:
    case kReshapeAs:
    case kSqueeze:
    case kUnsqueeze:
      return Reshape(site, self);
    case kPermute:
    case kTranspose:
    case kSwapLastAxes:
    case kReverseAxes:
    case kMoveAxis:
      return Reorder(site, self);
    case kExpand:
    case kExpandAs:
      return One(self.Expand(site.sizes));
    case kSlice:
    case kNarrow:
      return Slice(site, self);
    case kSelect:
      return Select(site, self);
    case kUnbind:
    case kSplitBySizes:
    case kSplitEvenly:
      return Split(site, self);
    case kRepeat:
    case kRepeatEach:
      return Repeat(site, self);
    case kPad:
      return PadWithConstant(site, self);
    default:
      return {};
  }
}

}  // namespace regraft::regions
