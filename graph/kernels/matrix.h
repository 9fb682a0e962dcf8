// What the dense kernels are given.

#ifndef REGRAFT_GRAPH_KERNELS_MATRIX_H_
#define REGRAFT_GRAPH_KERNELS_MATRIX_H_

#include <cstdint>

namespace regraft::kernels {

// Floats that somebody else owns.
template <typename Float>
struct Matrix {
  Float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// From `begin` up to `end`.
struct Range {
  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;

  int64_t begin = 0;
  int64_t end = 0;
};

// The part of a layer's work that one call does: what some inputs add to some outputs.
struct Terms {
  enum class AddTo { kBias, kZero, kOut };

  Range inputs;   // Whole blocks, of which the layer's last may be short.
  Range outputs;  // They start with a panel.
  AddTo add_to = AddTo::kBias;
  bool is_last = true;  // Whether the layer's ReLU follows, if it has one.
};

}  // namespace regraft::kernels

#endif  // REGRAFT_GRAPH_KERNELS_MATRIX_H_
