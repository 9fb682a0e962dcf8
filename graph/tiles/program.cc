#include "regraft/graph/tiles/program.h"

#include <algorithm>
#include <utility>

namespace regraft::tiles {

bool Step::IsCopy() const {
  const Map* map = As<Map>();
  return map && map->chain.operations.empty() && map->chain.reduction == kernels::Reduction::kNone;
}

std::optional<kernels::Function> Step::OnlyFunction() const {
  const Map* map = As<Map>();
  if (!map || map->chain.operations.size() != 1 ||
      map->chain.reduction != kernels::Reduction::kNone)
    return std::nullopt;
  return map->chain.operations[0].function;
}

std::vector<float> Program::Read(const View& constant) const {
  std::vector<float> entries(constant.count());
  if (const float* data = BufferOf(constant).constant.get()) {
    std::ranges::transform(constant.Places(), entries.begin(),
                           [&](int64_t place) { return data[constant.offset + place]; });
  }
  return entries;
}

View Program::AddScratch(Dims sizes) {
  buffers.push_back({.size = Count(sizes), .sample_stride = Count(sizes)});
  return View::Contiguous(std::ssize(buffers) - 1, std::move(sizes));
}

View Program::AddConstant(std::vector<float> entries, Dims sizes) {
  own_floats += std::ssize(entries);
  const auto owner = std::make_shared<const std::vector<float>>(std::move(entries));
  buffers.push_back({.kind = Buffer::Kind::kConstant,
                     .size = std::ssize(*owner),
                     .constant = {owner, owner->data()}});
  return View::Contiguous(std::ssize(buffers) - 1, std::move(sizes));
}

bool Program::IsInBounds() const {
  const auto fits = [&](const View& view) {
    for (int64_t axis = 0; axis < view.rank(); ++axis) {
      if (view.sizes[axis] < 1 || view.strides[axis] < 0) return false;
    }
    return view.offset >= 0 && view.end() <= BufferOf(view).size;
  };
  return std::ranges::all_of(steps, [&](const Step& step) {
    const Layer* layer = step.As<Layer>();
    return fits(step.result) && std::ranges::all_of(step.inputs, fits) &&
           (!layer || fits(layer->weights));
  });
}

}  // namespace regraft::tiles
