#ifndef REGRAFT_GRAPH_TILES_BUILDER_H_
#define REGRAFT_GRAPH_TILES_BUILDER_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "regraft/graph/tiles/program.h"

namespace regraft::tiles {

// Writes a program in the plainest way: a step and a new buffer for each operation. Optimize makes
// it fast. Shapes must fit as they must in PyTorch.
//
//   const View x = builder.Input({8}, Element::kFloat);
//   builder.Output(builder.Map(Function::kMul, {x, builder.Number(2)}));
class Builder {
 public:
  Program& program() { return program_; }

  // Later steps come from there.
  void set_origin(Origin origin) { origin_ = std::move(origin); }

  // Inputs and outputs are contiguous, sample after sample, and numbered as they are added. All
  // samples read the same entries of an input that `is_shared`.
  View Input(Dims sizes, kernels::Element element, bool is_shared = false);
  void Output(const View& value);

  View Constant(std::shared_ptr<const float[]> data, Dims sizes, const Dims& strides);
  View Number(double number);

  // The operands are broadcast together.
  View Map(kernels::Function function, std::vector<View> operands);
  // Keeps `axes`, with a size of 1.
  View Reduce(kernels::Reduction reduction, const View& value, absl::Span<const int64_t> axes);
  View Join(absl::Span<const View> pieces, int64_t axis);
  // `indices` replace `axis`, and are all within it.
  View Take(const View& value, int64_t axis, absl::Span<const int64_t> indices);

  // These copy only if they must. A copy is of floats, so it would round large integers.
  View Reshape(const View& value, const Dims& sizes);
  View AsFloats(const View& value);
  // Floats, with no gaps along the last axis.
  View AsRows(const View& value);

  // Adds a step that fills a new buffer of `sizes`, or else `result`.
  View Add(decltype(Step::work) work, std::vector<View> inputs, Dims sizes);
  void AddInto(decltype(Step::work) work, std::vector<View> inputs, View result);
  void CopyInto(const View& value, const View& result);

 private:
  View Copy(const View& value);
  void AddMap(kernels::Chain chain, std::vector<View> inputs, const View& result);
  // A new buffer of `sizes`, with its axes in the order of `model`'s.
  View ScratchLike(const View& model, const Dims& sizes);

  Program program_;
  Origin origin_;
  int input_count_ = 0;
  int output_count_ = 0;
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_BUILDER_H_
