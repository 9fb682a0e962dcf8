#ifndef REGRAFT_SPARSE_MODULES_KT_REGROUP_AS_DICT_H_
#define REGRAFT_SPARSE_MODULES_KT_REGROUP_AS_DICT_H_

#include <optional>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft {

// Gathers pooled embeddings into named groups. Immutable and thread-safe.
class KTRegroupAsDict {
 public:
  // The output `keys[i]` joins the features `groups[i]`, and is cast to `dtype` if there is one.
  // A feature may be used any number of times.
  static absl::StatusOr<KTRegroupAsDict> Create(std::vector<KeyList> groups, KeyList keys,
                                                std::optional<at::ScalarType> dtype = std::nullopt);

  // Finds features by name on every call, so neither their order nor the tensors' matters.
  absl::StatusOr<NamedTensors> Forward(absl::Span<const KeyedTensor> tensors) const;

  const std::vector<KeyList>& groups() const { return groups_; }
  const KeyList& keys() const { return keys_; }
  std::optional<at::ScalarType> dtype() const { return dtype_; }

 private:
  KTRegroupAsDict(std::vector<KeyList> groups, KeyList keys, std::optional<at::ScalarType> dtype)
      : groups_(std::move(groups)), keys_(std::move(keys)), dtype_(dtype) {}

  std::vector<KeyList> groups_;
  KeyList keys_;
  std::optional<at::ScalarType> dtype_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MODULES_KT_REGROUP_AS_DICT_H_
