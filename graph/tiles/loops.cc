#include "regraft/graph/tiles/loops.h"

#include <algorithm>

namespace regraft::tiles {

std::vector<Loop> LoopsOver(const Program& program, const Step& step,
                            absl::Span<const int64_t> axes) {
  const auto for_each_view = [&](auto stride_of) {
    Offsets strides = {stride_of(step.result)};
    std::ranges::transform(step.inputs, strides.begin() + 1, stride_of);
    return strides;
  };
  std::vector<Loop> loops = {{1, true, for_each_view([&](const View& view) {
                                return program.BufferOf(view).sample_stride;
                              })}};
  for (const int64_t axis : axes) {
    const Loop inner{step.result.sizes[axis], false,
                     for_each_view([&](const View& view) { return view.strides[axis]; })};
    if (inner.size == 1) continue;
    Loop& outer = loops.back();
    if (std::ranges::equal(outer.strides, inner.strides, {}, {},
                           [&](int64_t stride) { return stride * inner.size; })) {
      outer = {outer.size * inner.size, outer.over_samples, inner.strides};
    } else {
      loops.push_back(inner);
    }
  }
  return loops;
}

}  // namespace regraft::tiles
