#include "regraft/graph/tiles/view.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace regraft::tiles {

int64_t Count(absl::Span<const int64_t> sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

View View::Contiguous(int buffer, Dims sizes) {
  Dims strides(sizes.size());
  int64_t stride = 1;
  for (int64_t axis = std::ssize(sizes) - 1; axis >= 0; stride *= sizes[axis--]) {
    if (sizes[axis] > 1) strides[axis] = stride;
  }
  return {.buffer = buffer, .sizes = std::move(sizes), .strides = std::move(strides)};
}

int64_t View::end() const {
  int64_t last = offset;
  for (int64_t axis = 0; axis < rank(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return last + 1;
}

Dims View::AxesByStride() const {
  Dims axes(rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](int64_t axis) { return std::pair(-strides[axis], axis); });
  return axes;
}

Dims View::Places() const {
  Dims places = {0};
  places.reserve(count());
  for (int64_t axis = rank() - 1; axis >= 0; --axis) {
    const int64_t inner = std::ssize(places);
    for (int64_t i = inner; i < inner * sizes[axis]; ++i) {
      places.push_back(places[i - inner] + strides[axis]);
    }
  }
  return places;
}

View View::Permute(absl::Span<const int64_t> order) const {
  View view{buffer, element, offset};
  for (const int64_t axis : order) {
    view.sizes.push_back(sizes[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

View View::Unpermute(absl::Span<const int64_t> order) const {
  Dims inverse(order.size());
  for (int64_t axis = 0; axis < rank(); ++axis) inverse[order[axis]] = axis;
  return Permute(inverse);
}

View View::Swap(int64_t a, int64_t b) const {
  View view = *this;
  std::swap(view.sizes[a], view.sizes[b]);
  std::swap(view.strides[a], view.strides[b]);
  return view;
}

View View::Slice(int64_t axis, int64_t start, int64_t length, int64_t step) const {
  View view = *this;
  view.offset += start * strides[axis];
  view.sizes[axis] = length;
  view.strides[axis] *= length > 1 ? step : 0;
  return view;
}

View View::Select(int64_t axis, int64_t index) const {
  View view = Slice(axis, index, 1);
  view.sizes.erase(view.sizes.begin() + axis);
  view.strides.erase(view.strides.begin() + axis);
  return view;
}

View View::Unsqueeze(int64_t axis) const {
  View view = *this;
  view.sizes.insert(view.sizes.begin() + axis, 1);
  view.strides.insert(view.strides.begin() + axis, 0);
  return view;
}

View View::Squeeze() const {
  Dims kept;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] > 1) kept.push_back(axis);
  }
  return Permute(kept);
}

View View::Distinct() const {
  View view = *this;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0) view.sizes[axis] = 1;
  }
  return view;
}

std::optional<View> View::Expand(const Dims& to) const {
  const int64_t added = std::ssize(to) - rank();
  if (added < 0) return std::nullopt;
  for (int64_t axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] != 1 && sizes[axis] != to[added + axis]) return std::nullopt;
  }
  View view = *this;
  view.sizes = to;
  view.strides.insert(view.strides.begin(), added, 0);
  return view;
}

// From the last axis on, each new one is cut from a run of old ones that have one stride.
std::optional<View> View::Reshape(const Dims& to) const {
  const View from = Squeeze();
  View view{buffer, element, offset, to, Dims(to.size())};
  int64_t unused = from.rank();
  int64_t run = 1;
  int64_t stride = 0;
  for (int64_t axis = view.rank() - 1; axis >= 0; --axis) {
    if (to[axis] == 1) continue;
    while (run % to[axis] != 0) {
      if (unused-- == 0) return std::nullopt;
      if (run == 1) stride = from.strides[unused];
      if (from.strides[unused] != run * stride) return std::nullopt;
      run *= from.sizes[unused];
    }
    view.strides[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return view;
}

}  // namespace regraft::tiles
