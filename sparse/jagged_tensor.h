#ifndef REGRAFT_SPARSE_JAGGED_TENSOR_H_
#define REGRAFT_SPARSE_JAGGED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/key_list.h"

namespace regraft {

// A batch of bags of different lengths, stored end to end.
//
//   bags     [[7, 3], [], [5]]
//   values   [7, 3, 5]
//   lengths  [2, 0, 1]
//   offsets  [0, 2, 2, 3]
//
// Immutable and cheap to copy. It shares the tensors it was given, which nobody may then write to.
class JaggedTensor {
 public:
  // `values` is [n] or [n, dim], of any dtype and on any device. `lengths` is int32 or int64 and
  // adds up to n. `weights` is undefined, or [n] and floating point. Both are on the CPU.
  static absl::StatusOr<JaggedTensor> FromLengths(at::Tensor values, at::Tensor lengths,
                                                  at::Tensor weights = {});

  // The same from `offsets`, which rise from 0 to n.
  static absl::StatusOr<JaggedTensor> FromOffsets(at::Tensor values, at::Tensor offsets,
                                                  at::Tensor weights = {});

  // From one tensor per bag, of which there is at least one. `weights` is empty or parallel.
  static absl::StatusOr<JaggedTensor> FromDense(absl::Span<const at::Tensor> bags,
                                                absl::Span<const at::Tensor> weights = {});

  // No bags.
  static JaggedTensor Empty(at::ScalarType dtype = at::kLong, bool weighted = false);

  // From parts that already keep the accessors' promises, as those of another container do.
  static JaggedTensor Unchecked(at::Tensor values, at::Tensor lengths, at::Tensor offsets,
                                at::Tensor weights = {}) {
    return {std::move(values), std::move(lengths), std::move(offsets), std::move(weights)};
  }

  const at::Tensor& values() const { return values_; }

  // These three are contiguous and on the CPU.
  const at::Tensor& lengths() const { return lengths_; }  // In the dtype given.
  const at::Tensor& offsets() const { return offsets_; }  // int64, from 0.
  const at::Tensor& weights() const { return weights_; }  // float32, or undefined.

  bool has_weights() const { return weights_.defined(); }
  int64_t batch_size() const { return lengths_.numel(); }

  // The same bags with other values, or with other weights (none, if undefined).
  absl::StatusOr<JaggedTensor> WithValues(at::Tensor values) const;
  absl::StatusOr<JaggedTensor> WithWeights(at::Tensor weights) const;

  // A view per bag. The weights' list is empty if there are no weights.
  std::vector<at::Tensor> ToDense() const;
  std::vector<at::Tensor> ToDenseWeights() const;

  // [batch, length] or [batch, length, dim], with each bag cut or padded to `length`, by default
  // that of the longest. The values must be on the CPU. Without weights, theirs is undefined.
  absl::StatusOr<at::Tensor> ToPaddedDense(std::optional<int64_t> length = std::nullopt,
                                           double padding = 0) const;
  absl::StatusOr<at::Tensor> ToPaddedDenseWeights(std::optional<int64_t> length = std::nullopt,
                                                  double padding = 0) const;

 private:
  JaggedTensor(at::Tensor values, at::Tensor lengths, at::Tensor offsets, at::Tensor weights)
      : values_(std::move(values)),
        lengths_(std::move(lengths)),
        offsets_(std::move(offsets)),
        weights_(std::move(weights)) {}

  at::Tensor values_;
  at::Tensor lengths_;
  at::Tensor offsets_;
  at::Tensor weights_;
};

// Jagged tensors by name, in order: Python's `Dict[str, JaggedTensor]`. Immutable, cheap to copy.
class JaggedTensorDict {
 public:
  // One tensor for each of `keys`, which do not repeat.
  static absl::StatusOr<JaggedTensorDict> Create(KeyList keys, std::vector<JaggedTensor> tensors);

  const KeyList& keys() const { return keys_; }
  absl::Span<const JaggedTensor> tensors() const { return *tensors_; }
  int64_t size() const { return keys_.size(); }
  const JaggedTensor& operator[](int64_t i) const { return (*tensors_)[i]; }

  // Null if there is no such key. Valid while any copy of this dict lives.
  const JaggedTensor* Find(std::string_view key) const;

 private:
  JaggedTensorDict(KeyList keys, std::vector<JaggedTensor> tensors);

  KeyList keys_;
  std::shared_ptr<const std::vector<JaggedTensor>> tensors_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_JAGGED_TENSOR_H_
