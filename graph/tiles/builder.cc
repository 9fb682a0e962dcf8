#include "regraft/graph/tiles/builder.h"

#include <algorithm>

namespace regraft::tiles {
namespace {

using kernels::Element;

int BytesOf(Element element) {
  return element == Element::kBool ? 1 : element == Element::kInt64 ? 8 : 4;
}

bool IsBroadcast(const View& view) { return view != view.Distinct(); }

}  // namespace

View Builder::Input(Dims sizes, Element element, bool is_shared) {
  View view = program_.AddScratch(std::move(sizes));
  view.element = element;
  program_.buffers.back() = {.kind = Buffer::Kind::kInput,
                             .size = view.count(),
                             .sample_stride = is_shared ? 0 : view.count(),
                             .port = input_count_++,
                             .entry_bytes = BytesOf(element)};
  return view;
}

void Builder::Output(const View& value) {
  const View result = program_.AddScratch(value.sizes);
  program_.buffers.back().kind = Buffer::Kind::kOutput;
  program_.buffers.back().port = output_count_++;
  CopyInto(value, result);
}

View Builder::Constant(std::shared_ptr<const float[]> data, Dims sizes, const Dims& strides) {
  View view = View::Contiguous(std::ssize(program_.buffers), std::move(sizes));
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    if (view.sizes[axis] > 1) view.strides[axis] = strides[axis];
  }
  program_.buffers.push_back(
      {.kind = Buffer::Kind::kConstant, .size = view.end(), .constant = std::move(data)});
  return view;
}

View Builder::Number(double number) {
  return program_.AddConstant({static_cast<float>(number)}, {});
}

View Builder::Map(kernels::Function function, std::vector<View> operands) {
  Dims sizes(std::ranges::max(operands, {}, &View::rank).rank(), 1);
  for (const View& operand : operands) {
    std::transform(operand.sizes.rbegin(), operand.sizes.rend(), sizes.rbegin(), sizes.rbegin(),
                   std::ranges::max);
  }
  kernels::Chain::Operation operation{function};
  for (int i = 0; i < std::ssize(operands); ++i) {
    operands[i] = operands[i].Expand(sizes).value();
    operation.operands[i] = ~i;
  }
  const auto whole = std::ranges::find_if_not(operands, IsBroadcast);
  const View result = ScratchLike(whole == operands.end() ? operands[0] : *whole, sizes);
  AddMap({{operation}}, std::move(operands), result);
  return result;
}

View Builder::Reduce(kernels::Reduction reduction, const View& value,
                     absl::Span<const int64_t> axes) {
  Dims sizes = value.sizes;
  for (const int64_t axis : axes) sizes[axis] = 1;
  if (sizes == value.sizes) return value;
  const View result = ScratchLike(value, sizes);
  AddMap({.reduction = reduction}, {value}, *result.Expand(value.sizes));
  return result;
}

View Builder::Join(absl::Span<const View> pieces, int64_t axis) {
  if (pieces.size() == 1) return pieces[0];
  Dims sizes = pieces[0].sizes;
  for (const View& piece : pieces.subspan(1)) sizes[axis] += piece.sizes[axis];
  const View result = program_.AddScratch(std::move(sizes));
  int64_t start = 0;
  for (const View& piece : pieces) {
    CopyInto(piece, result.Slice(axis, start, piece.sizes[axis]));
    start += piece.sizes[axis];
  }
  return result;
}

View Builder::Take(const View& value, int64_t axis, absl::Span<const int64_t> indices) {
  const View in = AsFloats(value);
  View before = in;
  before.sizes.resize(axis);
  before.strides.resize(axis);
  View after = in;
  after.sizes.erase(after.sizes.begin(), after.sizes.begin() + axis + 1);
  after.strides.erase(after.strides.begin(), after.strides.begin() + axis + 1);

  tiles::Take take{.run = after.is_contiguous() ? after.count() : 1};
  const Dims runs = after.is_contiguous() ? Dims{0} : after.Places();
  for (const int64_t outer : before.Places()) {
    for (const int64_t index : indices) {
      for (const int64_t run : runs) take.places.push_back(outer + index * in.strides[axis] + run);
    }
  }
  program_.own_floats += 2 * std::ssize(take.places);
  Dims sizes = in.sizes;
  sizes[axis] = std::ssize(indices);
  return Add(std::move(take), {in}, std::move(sizes));
}

View Builder::Reshape(const View& value, const Dims& sizes) {
  const std::optional<View> view = value.Reshape(sizes);
  return view ? *view : Copy(value).Reshape(sizes).value();
}

View Builder::AsFloats(const View& value) {
  return value.element == Element::kFloat ? value : Copy(value);
}

View Builder::AsRows(const View& value) {
  return value.sizes.back() == 1 || value.strides.back() == 1 ? AsFloats(value) : Copy(value);
}

View Builder::Add(decltype(Step::work) work, std::vector<View> inputs, Dims sizes) {
  AddInto(std::move(work), std::move(inputs), program_.AddScratch(std::move(sizes)));
  return program_.steps.back().result;
}

void Builder::AddInto(decltype(Step::work) work, std::vector<View> inputs, View result) {
  program_.steps.push_back({std::move(work), std::move(inputs), std::move(result), origin_});
}

void Builder::CopyInto(const View& value, const View& result) { AddMap({}, {value}, result); }

View Builder::Copy(const View& value) {
  if (program_.IsConstant(value) && value.element == Element::kFloat) {
    return program_.AddConstant(program_.Read(value), value.sizes);
  }
  const View result = program_.AddScratch(value.sizes);
  CopyInto(value, result);
  return result;
}

void Builder::AddMap(kernels::Chain chain, std::vector<View> inputs, const View& result) {
  for (View& input : inputs) input = input.Squeeze();
  AddInto(tiles::Map{std::move(chain)}, std::move(inputs), result.Squeeze());
}

View Builder::ScratchLike(const View& model, const Dims& sizes) {
  if (IsBroadcast(model)) return program_.AddScratch(sizes);
  const Dims order = model.AxesByStride();
  return program_.AddScratch(View::Contiguous(0, sizes).Permute(order).sizes).Unpermute(order);
}

}  // namespace regraft::tiles
