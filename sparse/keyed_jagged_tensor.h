#ifndef REGRAFT_SPARSE_KEYED_JAGGED_TENSOR_H_
#define REGRAFT_SPARSE_KEYED_JAGGED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"

namespace regraft {

// Gives each key its own number of bags, so that a feature which many samples share is sent and
// looked up once.
struct VariableStride {
  std::vector<int64_t> stride_per_key;
  // Undefined, or [keys, batch] of int32 or int64: which of the key's bags each sample takes.
  at::Tensor inverse_indices;
};

// The sparse features of a batch: for each key a bag of ids per sample, stored key by key.
//
//            sample 0  sample 1        values   [7, 3, 5, 9]
//   "user"   [7, 3]    []              lengths  [2, 0, 1, 1]
//   "item"   [5]       [9]             offsets  [0, 2, 2, 3, 4]
//
// Immutable and cheap to copy. It shares the tensors it was given, which nobody may then write to.
// Every tensor it holds is contiguous and on the CPU.
class KeyedJaggedTensor {
 public:
  // `values` is 1-D. `lengths` is int32 or int64, has as many entries for each key, and adds up to
  // the number of values; only TorchRec's padding of no values to two is forgiven, and trimmed.
  // `weights` is undefined, or floating point with one per value.
  static absl::StatusOr<KeyedJaggedTensor> FromLengths(KeyList keys, at::Tensor values,
                                                       at::Tensor lengths, at::Tensor weights = {});

  // The same from `offsets`, which rise from 0 to the number of values.
  static absl::StatusOr<KeyedJaggedTensor> FromOffsets(KeyList keys, at::Tensor values,
                                                       at::Tensor offsets, at::Tensor weights = {});

  // The same two with variable stride.
  static absl::StatusOr<KeyedJaggedTensor> FromLengths(KeyList keys, at::Tensor values,
                                                       at::Tensor lengths, at::Tensor weights,
                                                       const VariableStride& stride);
  static absl::StatusOr<KeyedJaggedTensor> FromOffsets(KeyList keys, at::Tensor values,
                                                       at::Tensor offsets, at::Tensor weights,
                                                       const VariableStride& stride);

  // Entries with unequal numbers of bags give variable stride. All have weights, or none.
  static absl::StatusOr<KeyedJaggedTensor> FromDict(const JaggedTensorDict& dict);

  // No keys and no samples.
  static KeyedJaggedTensor Empty(bool weighted = false);

  // Appends keys. The parts agree on batch size, and on having variable stride, inverse indices and
  // weights. Here and in JoinBatches and FromDict, a mix of int32 and int64 gives int64.
  static absl::StatusOr<KeyedJaggedTensor> Concat(absl::Span<const KeyedJaggedTensor> parts);

  // Appends samples, making one batch of several requests. They have the same keys, in any order,
  // and the result has the first one's. If any has inverse indices, so does the result.
  static absl::StatusOr<KeyedJaggedTensor> JoinBatches(
      absl::Span<const KeyedJaggedTensor> requests);

  const KeyList& keys() const { return keys_; }
  std::optional<int64_t> IndexOf(std::string_view key) const { return keys_.IndexOf(key); }

  const at::Tensor& values() const { return values_; }
  const at::Tensor& lengths() const { return lengths_; }  // In the dtype given.
  const at::Tensor& offsets() const { return offsets_; }  // int64, from 0.
  const at::Tensor& weights() const { return weights_; }  // float32, or undefined.
  bool has_weights() const { return weights_.defined(); }

  // The number of samples. Variable stride with no inverse indices has none to speak of, and gives
  // the largest stride.
  int64_t batch_size() const { return batch_size_; }

  bool variable_stride() const { return first_bags_ != nullptr; }
  const at::Tensor& inverse_indices() const { return inverse_indices_; }  // int64, or undefined.
  bool has_inverse_indices() const { return inverse_indices_.defined(); }

  // Key `k` has `stride(k)` bags from `first_bag(k)`, and `num_values(k)` values from
  // `first_value(k)`. The two `first_` functions also take the number of keys, and give the total.
  int64_t first_bag(int64_t k) const { return first_bags_ ? (*first_bags_)[k] : k * batch_size_; }
  int64_t stride(int64_t k) const { return first_bag(k + 1) - first_bag(k); }
  int64_t first_value(int64_t k) const {
    return static_cast<const int64_t*>(offsets_.const_data_ptr())[first_bag(k)];
  }
  int64_t num_values(int64_t k) const { return first_value(k + 1) - first_value(k); }

  // `stride`, `num_values` and `first_value` for all keys. The last is one longer.
  std::vector<int64_t> StridePerKey() const;
  std::vector<int64_t> LengthPerKey() const;
  std::vector<int64_t> OffsetPerKey() const;

  // One key's bags, sharing these values. Inverse indices are not applied; see Expand.
  JaggedTensor operator[](int64_t k) const;
  absl::StatusOr<JaggedTensor> Get(std::string_view key) const;

  // Every key's bags, as above. A key that repeats is an error.
  absl::StatusOr<JaggedTensorDict> ToDict() const;

  // Runs of consecutive keys, sharing these values. `key_counts` adds up to the number of keys.
  // Drops inverse indices, as TorchRec does.
  absl::StatusOr<std::vector<KeyedJaggedTensor>> Split(absl::Span<const int64_t> key_counts) const;

  // The keys at `indices`, which may repeat or leave out any. Drops inverse indices, as TorchRec
  // does.
  absl::StatusOr<KeyedJaggedTensor> Permute(absl::Span<const int64_t> indices) const;

  // `keys` in that order, with their inverse indices. Free if they are this tensor's keys already.
  absl::StatusOr<KeyedJaggedTensor> Select(const KeyList& keys) const;

  // The same bags with other values, or with other weights (none, if undefined).
  absl::StatusOr<KeyedJaggedTensor> WithValues(at::Tensor values) const;
  absl::StatusOr<KeyedJaggedTensor> WithWeights(at::Tensor weights) const;

  // The same samples at a fixed stride, with shared bags repeated. Unequal strides need inverse
  // indices.
  absl::StatusOr<KeyedJaggedTensor> Expand() const;

 private:
  friend class KeyedJaggedTensorBuilder;

  explicit KeyedJaggedTensor(KeyList keys) : keys_(std::move(keys)) {}

  KeyList keys_;
  at::Tensor values_;
  at::Tensor lengths_;
  at::Tensor offsets_;
  at::Tensor weights_;
  at::Tensor inverse_indices_;
  std::shared_ptr<const std::vector<int64_t>> first_bags_;  // Null at a fixed stride.
  int64_t batch_size_ = 0;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KEYED_JAGGED_TENSOR_H_
