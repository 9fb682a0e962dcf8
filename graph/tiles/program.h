// What to compute for one sample, as steps on buffers of fixed sizes. A program runs on a *tile* of
// samples at a time, and each step loops over them. docs/architecture.md has the whole picture.

#ifndef REGRAFT_GRAPH_TILES_PROGRAM_H_
#define REGRAFT_GRAPH_TILES_PROGRAM_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "regraft/graph/kernels/packed_linear.h"
#include "regraft/graph/kernels/pairwise_dots.h"
#include "regraft/graph/kernels/pointwise.h"
#include "regraft/graph/tiles/row_source.h"
#include "regraft/graph/tiles/view.h"

namespace regraft::tiles {

// The most that a sample may have of one tensor. A few such must fit a thread's scratch memory.
inline constexpr int64_t kMaxEntries = 1 << 19;

// Each entry is written once, before any step reads it.
struct Buffer {
  enum class Kind { kScratch, kInput, kOutput, kConstant };

  Kind kind = Kind::kScratch;
  int64_t size = 0;           // Entries for one sample.
  int64_t sample_stride = 0;  // 0 if all samples share them.
  int port = 0;               // Which input or output it is.
  int entry_bytes = sizeof(float);
  std::shared_ptr<const float[]> constant;  // Null in a program that will never run.
};

// The inputs and the result have the same sizes. The result has a stride of 0 where it is reduced.
struct Map {
  kernels::Chain chain;
};

// [..., inputs] to [..., outputs], with constant `weights` of [inputs, outputs]. Gives
// `(x @ weights) * scale + bias`. The inputs may come in pieces of whole blocks, and any that no
// piece has are left out of the sums.
struct Layer {
  int64_t block_size() const {
    return kernels::PackedLinear::BlockSize(weights.sizes[0], precision);
  }

  View weights;
  std::vector<float> scale;
  std::vector<float> bias;
  bool relu = false;
  Precision precision = Precision::kFloat32;
  // Once it is set, nothing above may change, except that `relu` may be cleared.
  std::shared_ptr<const kernels::PackedLinear> packed;
  Dims starts = {0};  // The first input of each piece.
  bool adds_bias = true;
};

// [..., rows, depth] and [..., depth, columns] to [..., rows, columns].
struct Product {};

// These two work along the last axis.
struct Softmax {
  bool is_safe = false;
};
struct LayerNorm {
  float epsilon = 0;
  std::vector<float> scale;
  std::vector<float> shift;
};

// Ids, and maybe as many weights, to [bags, width].
struct Lookup {
  const RowSource* source = nullptr;
  int64_t feature = 0;
};

// Copies `run` entries from each of `places`, which count from the input's offset.
struct Take {
  Dims places;
  int64_t run = 1;
};

// [vectors, width] to an entry for each pair. The vectors may come in several pieces.
struct Dots {
  kernels::PairwiseDots pairs;
};

// The node that a step came from, for the profile.
struct Origin {
  std::string value;
  std::string module_path;
};

struct Step {
  template <typename Work>
  Work* As() {
    return std::get_if<Work>(&work);
  }
  template <typename Work>
  const Work* As() const {
    return std::get_if<Work>(&work);
  }

  // Whether it is a map that only copies its input, as floats.
  bool IsCopy() const;
  // The function of a map that applies just one, and does not reduce.
  std::optional<kernels::Function> OnlyFunction() const;

  std::variant<Map, Layer, Product, Softmax, LayerNorm, Lookup, Take, Dots> work;
  std::vector<View> inputs;
  View result;
  Origin origin;
};

struct Program {
  const Buffer& BufferOf(const View& view) const { return buffers[view.buffer]; }
  bool IsConstant(const View& view) const { return BufferOf(view).kind == Buffer::Kind::kConstant; }

  // A constant's entries in row-major order. Zeros if it has no data.
  std::vector<float> Read(const View& constant) const;

  // Each gives a contiguous view of a new buffer.
  View AddScratch(Dims sizes);
  View AddConstant(std::vector<float> entries, Dims sizes);

  // Whether each step stays within its buffers.
  bool IsInBounds() const;

  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  int64_t own_floats = 0;  // The room that its own constants and lists of places take.
  bool is_batched = true;  // Or else it always runs on one sample.
};

}  // namespace regraft::tiles

#endif  // REGRAFT_GRAPH_TILES_PROGRAM_H_
