#include "regraft/sparse/modules/position_weighted_module.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/host_tensor.h"
#include "regraft/sparse/jagged_tensor.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_jagged_tensor.h"

namespace regraft {
namespace {

// Fills in `weights` for the bags that `offsets` delimit.
absl::Status WeighBags(const PositionWeightedModule& module, absl::Span<const int64_t> offsets,
                       float* weights) {
  const absl::Span<const float> by_position = Elements<float>(module.position_weight());
  for (size_t bag = 0; bag + 1 < offsets.size(); ++bag) {
    const int64_t length = offsets[bag + 1] - offsets[bag];
    if (length > std::ssize(by_position)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "bag ", bag, " has ", length, " ids, but there are position weights for only ",
          by_position.size(), "; truncate it to that length"));
    }
    std::copy_n(by_position.data(), length, weights + offsets[bag]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PositionWeightedModule> PositionWeightedModule::Create(
    const at::Tensor& position_weight) {
  if (!IsHostTensor(position_weight) || !position_weight.is_floating_point() ||
      position_weight.dim() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("position weights must be a 1-D floating-point CPU tensor, but got ",
                     DescribeTensor(position_weight)));
  }
  return PositionWeightedModule(position_weight.to(at::kFloat).contiguous());
}

absl::StatusOr<JaggedTensor> PositionWeightedModule::Forward(const JaggedTensor& feature) const {
  ABSL_ASSIGN_OR_RETURN(at::Tensor weights,
                        TryNewHostTensor({feature.values().size(0)}, at::kFloat));
  ABSL_RETURN_IF_ERROR(WeighBags(*this, Elements<int64_t>(feature.offsets()),
                                 MutableElements<float>(weights).data()));
  return feature.WithWeights(std::move(weights));
}

absl::StatusOr<PositionWeightedModuleCollection> PositionWeightedModuleCollection::Create(
    PositionWeightedModules modules) {
  std::vector<std::string> names;
  names.reserve(modules.size());
  for (const auto& [feature, module] : modules) names.push_back(feature);
  KeyList features = std::move(names);
  ABSL_RETURN_IF_ERROR(features.CheckUnique()).SetPrepend() << "position weights: ";
  return PositionWeightedModuleCollection(std::move(features), std::move(modules));
}

absl::StatusOr<KeyedJaggedTensor> PositionWeightedModuleCollection::Forward(
    const KeyedJaggedTensor& features) const {
  at::Tensor weights = NewHostTensor({features.values().numel()}, at::kFloat);
  float* const weight = MutableElements<float>(weights).data();
  const absl::Span<const int64_t> offsets = Elements<int64_t>(features.offsets());
  for (int64_t k = 0; k < features.keys().size(); ++k) {
    const std::string& key = features.keys()[k];
    const std::optional<int64_t> index = features_.IndexOf(key);
    if (!index) {
      std::fill_n(weight + features.first_value(k), features.num_values(k), 1.0F);
      continue;
    }
    const auto bags = offsets.subspan(features.first_bag(k), features.stride(k) + 1);
    ABSL_RETURN_IF_ERROR(WeighBags(modules_[*index].second, bags, weight)).SetPrepend()
        << "feature '" << key << "': ";
  }
  return features.WithWeights(std::move(weights));
}

}  // namespace regraft
