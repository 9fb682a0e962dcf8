#ifndef REGRAFT_SPARSE_KEYED_TENSOR_H_
#define REGRAFT_SPARSE_KEYED_TENSOR_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/key_list.h"

namespace regraft {

// Tensors by name, in order: Python's `Dict[str, Tensor]`.
using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

// Named tensors joined along one dimension: as a rule a batch's pooled embeddings, with a run of
// columns per feature. Immutable and cheap to copy. The values may be on any device.
class KeyedTensor {
 public:
  // `length_per_key` adds up to the size of `values` along `key_dim`.
  static absl::StatusOr<KeyedTensor> Create(KeyList keys, std::vector<int64_t> length_per_key,
                                            at::Tensor values, int64_t key_dim = 1);

  // Joins one tensor per key, of which there is at least one.
  static absl::StatusOr<KeyedTensor> FromTensors(KeyList keys, absl::Span<const at::Tensor> tensors,
                                                 int64_t key_dim = 1);

  // For each group, a new tensor that joins the keys it names. A key may be used any number of
  // times, and must be in exactly one of `tensors`, which agree on all but their keys.
  static absl::StatusOr<std::vector<at::Tensor>> Regroup(absl::Span<const KeyedTensor> tensors,
                                                         absl::Span<const KeyList> groups);

  const KeyList& keys() const { return layout_->keys; }
  const std::vector<int64_t>& length_per_key() const { return layout_->lengths; }
  const std::vector<int64_t>& offset_per_key() const { return layout_->offsets; }  // One longer.
  int64_t key_dim() const { return layout_->key_dim; }
  const at::Tensor& values() const { return values_; }

  // Other values under the same keys, in constant time and with no allocation.
  absl::StatusOr<KeyedTensor> WithValues(at::Tensor values) const;

  // A view of one key's values.
  at::Tensor operator[](int64_t k) const;
  absl::StatusOr<at::Tensor> Get(std::string_view key) const;

  // A view of every key's. A key that repeats is an error.
  absl::StatusOr<NamedTensors> ToDict() const;

 private:
  struct Layout {
    KeyList keys;
    std::vector<int64_t> lengths;
    std::vector<int64_t> offsets;
    int64_t key_dim;
  };

  KeyedTensor(std::shared_ptr<const Layout> layout, at::Tensor values)
      : layout_(std::move(layout)), values_(std::move(values)) {}

  std::shared_ptr<const Layout> layout_;
  at::Tensor values_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_KEYED_TENSOR_H_
