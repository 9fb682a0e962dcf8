#ifndef REGRAFT_GRAPH_KERNELS_LINEAR_H_
#define REGRAFT_GRAPH_KERNELS_LINEAR_H_

#include <cstdint>
#include <memory>

#include "absl/types/span.h"

// Fully connected layers in float32, on the best SIMD target of the machine.
namespace regraft::kernels {

// Some columns of a matrix that somebody else owns.
struct Columns {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t width = 0;
};

// One layer's weights, copied once into the order in which the kernel reads them. Immutable.
class PackedLinear {
 public:
  // Outputs are packed in panels of this many, which is one cache line for each input.
  static constexpr int64_t kPanelWidth = 16;

  struct Source {
    int64_t inputs = 0;  // At least one, and so are the outputs.
    int64_t outputs = 0;
    const float* weights = nullptr;
    int64_t input_stride = 0;
    int64_t output_stride = 0;
    const float* bias = nullptr;  // One for each output, or null.
    bool relu = false;
  };

  // The floats that a layer takes. A narrow one takes up to 32 times as many as it has weights.
  static constexpr int64_t PackedSize(int64_t inputs, int64_t outputs) {
    return (1 + inputs) * ((outputs + kPanelWidth - 1) / kPanelWidth * kPanelWidth);
  }

  explicit PackedLinear(const Source& source);

  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }
  bool relu() const { return relu_; }
  int64_t panel_count() const { return (outputs_ + kPanelWidth - 1) / kPanelWidth; }

  // A panel is its bias and then a line for each input. The last is filled up with zeros.
  int64_t panel_size() const { return (1 + inputs_) * kPanelWidth; }
  const float* panel(int64_t index) const { return panels_.get() + index * panel_size(); }

 private:
  int64_t inputs_;
  int64_t outputs_;
  bool relu_;
  std::shared_ptr<float[]> panels_;
};

// Takes rows [begin, end) through `layers` in turn. A row's input is its row of each of `inputs`,
// end to end, and its result is that row of the contiguous `out`. The widths must fit.
//
// A few rows go through all layers at a time, so what lies between layers stays in the cache. A
// row's result does not depend on the other rows, to the last bit.
void ApplyLayers(absl::Span<const PackedLinear> layers, absl::Span<const Columns> inputs,
                 int64_t begin, int64_t end, float* out);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_LINEAR_H_
