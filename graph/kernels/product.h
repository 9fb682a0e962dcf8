// Matrix products in float32, on the best SIMD target of the machine. A row's result does not
// depend on the other rows, to the last bit.

#ifndef REGRAFT_GRAPH_KERNELS_PRODUCT_H_
#define REGRAFT_GRAPH_KERNELS_PRODUCT_H_

#include <cstdint>
#include <memory>

namespace regraft::kernels {

// Floats that somebody else owns.
template <typename Float>
struct Matrix {
  Float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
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
    const float* scale = nullptr;  // A factor for each output's weights, or null.
  };

  // The floats that a layer takes. A narrow one takes up to 32 times as many as it has weights.
  static constexpr int64_t PackedSize(int64_t inputs, int64_t outputs) {
    return (1 + inputs) * ((outputs + kPanelWidth - 1) / kPanelWidth * kPanelWidth);
  }

  explicit PackedLinear(const Source& source);
  // Packs into `memory`, which is aligned to a cache line and holds PackedSize floats.
  PackedLinear(const Source& source, std::shared_ptr<float[]> memory);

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

// Some of a layer's inputs or outputs.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;
};

// Computes `outputs` of `rows` rows, from `inputs`. Column 0 of `in` is the first of `inputs`, and
// column 0 of `out` is the layer's first output. `outputs` start with a panel, and `out` has a
// column stride of 1. Inputs that are given in several calls must come in order, since the first
// call starts from the bias and the last applies the ReLU.
void ApplyLayer(const PackedLinear& layer, int64_t rows, Matrix<const float> in, Range inputs,
                Matrix<float> out, Range outputs);

// `out = left @ right`, of [rows, depth] and [depth, columns]. The last two have a column stride
// of 1, and `depth` is at least 1.
void Multiply(int64_t rows, int64_t depth, int64_t columns, Matrix<const float> left,
              Matrix<const float> right, Matrix<float> out);

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_PRODUCT_H_
