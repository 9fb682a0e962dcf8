#ifndef REGRAFT_SPARSE_KEYED_JAGGED_TENSOR_BUILDER_H_
#define REGRAFT_SPARSE_KEYED_JAGGED_TENSOR_BUILDER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/jagged_parts.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

// How bags divide among keys and samples.
struct StrideLayout {
  static StrideLayout Fixed(int64_t batch_size) { return {.batch_size = batch_size}; }
  // `inverse_indices` is undefined, or contiguous int64 and valid for `strides`.
  static StrideLayout Variable(absl::Span<const int64_t> strides, at::Tensor inverse_indices = {});

  int64_t batch_size;
  std::shared_ptr<const std::vector<int64_t>> first_bags;
  at::Tensor inverse_indices;
};

// Makes a KeyedJaggedTensor by copying runs of bags out of others. Permuting, concatenating,
// joining and expanding differ only in the runs they ask for.
class KeyedJaggedTensorBuilder {
 public:
  // From parts that are valid already.
  static KeyedJaggedTensor Assemble(KeyList keys, at::Tensor values, Bags bags, at::Tensor weights,
                                    StrideLayout layout);

  // Adds a JaggedTensor or KeyedJaggedTensor, which must outlive the builder and have contiguous
  // 1-D CPU values. Sources are numbered from 0. An error says how it differs from the first.
  template <typename Jagged>
  absl::Status AddSource(const Jagged& source) {
    return AddSource(source.values(), source.lengths(), source.offsets(), source.weights());
  }

  void Append(int64_t source, int64_t first_bag, int64_t num_bags) {
    const int64_t* offsets = sources_[source].offsets + first_bag;
    num_bags_ += num_bags;
    num_values_ += offsets[num_bags] - offsets[0];
    if (!runs_.empty() && runs_.back().source == source &&
        runs_.back().offsets + runs_.back().num_bags == offsets) {
      runs_.back().num_bags += num_bags;
    } else {
      runs_.push_back({source, offsets, num_bags});
    }
  }

  // Needs at least one source.
  absl::StatusOr<KeyedJaggedTensor> Build(KeyList keys, StrideLayout layout) const;

 private:
  struct Source {
    const void* values;
    at::ScalarType dtype;
    const int64_t* offsets;
    const void* weights;
  };

  struct Run {
    int64_t source;
    const int64_t* offsets;  // The source's, from the run's first bag.
    int64_t num_bags;
  };

  absl::Status AddSource(const at::Tensor& values, const at::Tensor& lengths,
                         const at::Tensor& offsets, const at::Tensor& weights);

  template <typename Length>
  Bags CopyBags() const;
  void CopyValues(at::Tensor& values, at::Tensor& weights) const;

  absl::InlinedVector<Source, 4> sources_;
  std::vector<Run> runs_;
  int64_t num_bags_ = 0;
  int64_t num_values_ = 0;
  at::ScalarType dtype_ = at::kLong;
  bool weighted_ = false;
  bool wide_lengths_ = false;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KEYED_JAGGED_TENSOR_BUILDER_H_
