#ifndef REGRAFT_SPARSE_MODULES_POSITION_WEIGHTED_MODULE_H_
#define REGRAFT_SPARSE_MODULES_POSITION_WEIGHTED_MODULE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/statusor.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {

// Weights each id by its position in its bag. Immutable and thread-safe.
class PositionWeightedModule {
 public:
  // `position_weight` is a floating-point CPU tensor of [max feature length].
  static absl::StatusOr<PositionWeightedModule> Create(const at::Tensor& position_weight);

  // Replaces any weights that `feature` has. A bag longer than max_feature_length() is an error.
  absl::StatusOr<JaggedTensor> Forward(const JaggedTensor& feature) const;

  const at::Tensor& position_weight() const { return position_weight_; }  // float32.
  int64_t max_feature_length() const { return position_weight_.numel(); }

 private:
  explicit PositionWeightedModule(at::Tensor position_weight)
      : position_weight_(std::move(position_weight)) {}

  at::Tensor position_weight_;
};

// Features and their modules, in order.
using PositionWeightedModules = std::vector<std::pair<std::string, PositionWeightedModule>>;

// Position weights for several features at once. Immutable and thread-safe.
class PositionWeightedModuleCollection {
 public:
  // No feature may repeat.
  static absl::StatusOr<PositionWeightedModuleCollection> Create(PositionWeightedModules modules);

  // Replaces all weights, with 1 for the keys that have no module. A module whose key is absent
  // does nothing. Strides and inverse indices are kept.
  absl::StatusOr<KeyedJaggedTensor> Forward(const KeyedJaggedTensor& features) const;

  const PositionWeightedModules& modules() const { return modules_; }
  const KeyList& features() const { return features_; }

 private:
  PositionWeightedModuleCollection(KeyList features, PositionWeightedModules modules)
      : features_(std::move(features)), modules_(std::move(modules)) {}

  KeyList features_;
  PositionWeightedModules modules_;
};

}  // namespace regraft

#endif  // REGRAFT_SPARSE_MODULES_POSITION_WEIGHTED_MODULE_H_
