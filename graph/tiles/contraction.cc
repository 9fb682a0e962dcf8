#include "regraft/graph/tiles/contraction.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"

namespace regraft::tiles {
namespace {

// Packing copies the weights out of the mapped file.
constexpr int64_t kMaxPackedWeights = 1 << 24;
// Each is a step.
constexpr int64_t kMaxLayers = 256;
// An operand that is not packed must stay in the second-level cache.
constexpr int64_t kMaxUnpacked = 1 << 18;
constexpr int64_t kMaxShared = 1 << 14;

bool HasRepeats(const Dims& labels) {
  return std::set(labels.begin(), labels.end()).size() < labels.size();
}

Dims Joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Factor Squeezed(const Factor& factor) {
  Factor squeezed{factor.view.Squeeze()};
  for (int64_t axis = 0; axis < factor.view.rank(); ++axis) {
    if (factor.view.sizes[axis] > 1) squeezed.labels.push_back(factor.labels[axis]);
  }
  return squeezed;
}

// With an axis for each of `labels`. One that the factor lacks has a size of 1.
View Arranged(const Factor& factor, const Dims& labels) {
  Dims order;
  for (const int64_t label : labels)
    order.push_back(absl::c_find(factor.labels, label) - factor.labels.begin());
  return factor.view.Unsqueeze(factor.view.rank()).Permute(order);
}

// Sums over the labels that neither `other` nor `kept` has.
Factor WithoutOwnSums(Builder& builder, Factor factor, const Dims& other, const Dims& kept) {
  Dims axes;
  for (int64_t axis = 0; axis < factor.view.rank(); ++axis) {
    if (!absl::c_contains(Joined({other, kept}), factor.labels[axis])) axes.push_back(axis);
  }
  factor.view = builder.Reduce(kernels::Reduction::kSum, factor.view, axes);
  return Squeezed(factor);
}

// [batch, rows, depth] times [batch, depth, columns], where each of those is any number of labels.
class Contraction {
 public:
  Contraction(Builder& builder, Factor left, Factor right, const Dims& kept)
      : builder_(builder), left_(std::move(left)), right_(std::move(right)) {
    for (const Factor* factor : {&left_, &right_}) {
      // In the order of memory, in which axes are most likely to merge.
      for (const int64_t axis : factor->view.AxesByStride()) {
        const int64_t label = factor->labels[axis];
        const auto [size, is_new] = sizes_.emplace(label, factor->view.sizes[axis]);
        fits_ &= size->second == factor->view.sizes[axis];
        if (!is_new) continue;
        Dims& group = factor == &right_                         ? columns_
                      : !absl::c_contains(right_.labels, label) ? rows_
                      : absl::c_contains(kept, label)           ? batch_
                                                                : depth_;
        group.push_back(label);
      }
    }
  }

  // The result has the labels of the batch, the rows and the columns.
  std::optional<Factor> Emit() {
    if (!fits_ || Size(batch_) * Size(rows_) * Size(columns_) > kMaxEntries) return std::nullopt;
    if (depth_.empty()) return AsMap();
    if (IsConstant(left_)) Transpose();
    if (IsConstant(right_)) return columns_.empty() ? AsMap() : AsLayers();
    if (!CanStayCached(left_) || !CanStayCached(right_)) return std::nullopt;
    if (rows_.empty()) Transpose();
    if (columns_.empty() && !EndsWith(left_, rows_)) return AsMap();
    if (!EndsWith(right_, columns_) && EndsWith(left_, rows_)) Transpose();
    return AsProduct();
  }

 private:
  bool IsConstant(const Factor& factor) const {
    return builder_.program().IsConstant(factor.view) &&
           factor.view.element == kernels::Element::kFloat;
  }

  // One that all samples share is read again for each, so libtorch's single product soon wins.
  bool CanStayCached(const Factor& factor) const {
    const bool is_shared = builder_.program().BufferOf(factor.view).sample_stride == 0;
    return factor.view.count() / Size(batch_) <= (is_shared ? kMaxShared : kMaxUnpacked);
  }

  // Whether the factor's neighbouring entries lie along `labels`.
  static bool EndsWith(const Factor& factor, const Dims& labels) {
    return absl::c_contains(Arranged(factor, labels).strides, 1);
  }

  Dims Sizes(const Dims& labels) const {
    Dims sizes;
    for (const int64_t label : labels) sizes.push_back(sizes_.at(label));
    return sizes;
  }
  int64_t Size(const Dims& labels) const { return Count(Sizes(labels)); }

  void Transpose() {
    std::swap(left_, right_);
    std::swap(rows_, columns_);
  }

  Factor Result(const View& view) const {
    const Dims labels = Joined({batch_, rows_, columns_});
    return {view.Reshape(Sizes(labels)).value(), labels};
  }

  Factor AsMap() {
    const Dims labels = Joined({batch_, rows_, columns_, depth_});
    const View terms =
        builder_.Map(kernels::Function::kMul, {Arranged(left_, labels), Arranged(right_, labels)});
    Dims summed(depth_.size());
    std::iota(summed.begin(), summed.end(), labels.size() - depth_.size());
    return {builder_.Reduce(kernels::Reduction::kSum, terms, summed), labels};
  }

  std::optional<Factor> AsLayers() {
    const int64_t count = Size(batch_);
    const int64_t width = Size(columns_);
    if (count > kMaxLayers || right_.view.count() > kMaxPackedWeights) return std::nullopt;
    const View in =
        builder_.Reshape(builder_.AsFloats(Arranged(left_, Joined({batch_, rows_, depth_}))),
                         Joined({{count}, Sizes(rows_), {Size(depth_)}}));
    const View weights = builder_.Reshape(Arranged(right_, Joined({batch_, depth_, columns_})),
                                          {count, Size(depth_), width});
    const View out = builder_.program().AddScratch(Joined({{count}, Sizes(rows_), {width}}));
    for (int64_t i = 0; i < count; ++i) {
      builder_.AddInto(
          Layer{weights.Select(0, i), std::vector(width, 1.0f), std::vector(width, 0.0f)},
          {in.Select(0, i)}, out.Select(0, i));
    }
    return Result(out);
  }

  Factor AsProduct() {
    const auto matrices = [&](const Factor& factor, const Dims& rows, const Dims& columns) {
      return builder_.Reshape(builder_.AsFloats(Arranged(factor, Joined({batch_, rows, columns}))),
                              Joined({Sizes(batch_), {Size(rows), Size(columns)}}));
    };
    const View left = matrices(left_, rows_, depth_);
    const View right = builder_.AsRows(matrices(right_, depth_, columns_));
    return Result(builder_.Add(Product{}, {left, right},
                               Joined({Sizes(batch_), {Size(rows_), Size(columns_)}})));
  }

  Builder& builder_;
  Factor left_;
  Factor right_;
  std::map<int64_t, int64_t> sizes_;
  Dims batch_, rows_, depth_, columns_;
  bool fits_ = true;
};

}  // namespace

std::optional<View> Contract(Builder& builder, Factor left, Factor right, const Dims& kept) {
  for (Factor* factor : {&left, &right}) {
    if (std::ssize(factor->labels) != factor->view.rank() || HasRepeats(factor->labels))
      return std::nullopt;
    *factor = Squeezed(*factor);
  }
  if (HasRepeats(kept)) return std::nullopt;
  left = WithoutOwnSums(builder, std::move(left), right.labels, kept);
  right = WithoutOwnSums(builder, std::move(right), left.labels, kept);
  const std::optional<Factor> result =
      Contraction(builder, std::move(left), std::move(right), kept).Emit();
  return result ? std::optional(Arranged(*result, kept)) : std::nullopt;
}

std::optional<View> Matmul(Builder& builder, const View& left, const View& right) {
  constexpr int64_t kRows = -1, kDepth = -2, kColumns = -3;
  if (left.rank() == 0 || right.rank() == 0) return std::nullopt;
  // Leading axes are numbered from the last.
  const auto leading = [](int64_t rank) {
    Dims labels(std::max<int64_t>(rank - 2, 0));
    std::iota(labels.rbegin(), labels.rend(), 0);
    return labels;
  };
  const Dims rows = left.rank() > 1 ? Dims{kRows} : Dims{};
  const Dims columns = right.rank() > 1 ? Dims{kColumns} : Dims{};
  if (left.sizes.back() != right.sizes.end()[-1 - std::ssize(columns)]) return std::nullopt;
  return Contract(builder, {left, Joined({leading(left.rank()), rows, {kDepth}})},
                  {right, Joined({leading(right.rank()), {kDepth}, columns})},
                  Joined({leading(std::max(left.rank(), right.rank())), rows, columns}));
}

}  // namespace regraft::tiles
