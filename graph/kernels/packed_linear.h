#ifndef REGRAFT_GRAPH_KERNELS_PACKED_LINEAR_H_
#define REGRAFT_GRAPH_KERNELS_PACKED_LINEAR_H_

#include <cstdint>
#include <memory>

#include "regraft/graph/kernels/precision.h"

namespace regraft::kernels {

// `wanted`, or float32 for a layer so small that converting its rows would cost more than it saves.
constexpr Precision PrecisionFor(Precision wanted, int64_t inputs, int64_t outputs) {
  return inputs >= 64 && outputs >= 32 ? wanted : Precision::kFloat32;
}

// One layer's weights, copied once into the order in which the kernels read them. Immutable.
//
// They lie in *panels* of 16 outputs. A panel is made of *lines*, with 32 bits for each output:
//
//   float32    bias |                                  | a line for each input
//   bfloat16   bias |                                  | a line for each 2 inputs
//   int8       bias | a scale and a sum for each block | a line for each 4 inputs
//
// Zeros fill up the last panel, and in the narrow formats the last *group* of inputs.
class PackedLinear {
 public:
  static constexpr int64_t kPanelWidth = 16;
  static constexpr int64_t kGroup = 16;

  // In int8 a row's entries become levels from 0 to 255, or to this where the processor adds their
  // products in 16 bits. Each output's weights are scaled so that half a group's always fit those.
  static constexpr int kMaxPairedLevel = 127;

  struct Source {
    int64_t inputs = 0;  // At least one, and so are the outputs.
    int64_t outputs = 0;
    const float* weights = nullptr;
    int64_t input_stride = 0;
    int64_t output_stride = 0;
    const float* bias = nullptr;  // One for each output, or null.
    bool relu = false;
    const float* scale = nullptr;  // A factor for each output's weights, or null.
    Precision precision = Precision::kFloat32;
  };

  // A layer's inputs can be taken apart at multiples of this. In int8, each *block* of a row and
  // of an output's weights has its own scale, so the parts add up to what the whole would give.
  static constexpr int64_t BlockSize(int64_t inputs, Precision precision) {
    if (precision != Precision::kInt8) return precision == Precision::kFloat32 ? 1 : kGroup;
    return inputs <= 128 ? 64 : 128;
  }

  // The floats that a layer takes. A narrow one takes up to 32 times as many as it has weights.
  static int64_t PackedSize(int64_t inputs, int64_t outputs,
                            Precision precision = Precision::kFloat32);

  explicit PackedLinear(const Source& source);
  // Packs into `memory`, which is aligned to a cache line and holds PackedSize floats.
  PackedLinear(const Source& source, std::shared_ptr<float[]> memory);

  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }
  bool relu() const { return relu_; }
  Precision precision() const { return precision_; }
  int64_t block_size() const { return BlockSize(inputs_, precision_); }

  int64_t panel_count() const { return (outputs_ + kPanelWidth - 1) / kPanelWidth; }
  int64_t panel_size() const { return panel_size_; }
  const float* panel(int64_t index) const { return panels_.get() + index * panel_size_; }

  // Where lines start in a panel.
  int64_t ScaleAt(int64_t input) const { return (1 + input / block_size() * 2) * kPanelWidth; }
  int64_t WeightsAt(int64_t input) const;

 private:
  int64_t inputs_;
  int64_t outputs_;
  bool relu_;
  Precision precision_;
  int64_t panel_size_;
  std::shared_ptr<float[]> panels_;
};

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_PACKED_LINEAR_H_
