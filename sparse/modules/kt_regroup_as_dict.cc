#include "regraft/sparse/modules/kt_regroup_as_dict.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "regraft/sparse/key_list.h"
#include "regraft/sparse/keyed_tensor.h"

namespace regraft {
namespace {

// The types that libtorch can cast embeddings to.
bool IsNumeric(at::ScalarType dtype) {
  return dtype == at::kFloat || dtype == at::kHalf || dtype == at::kBFloat16 ||
         dtype == at::kDouble || at::isIntegralType(dtype, /*includeBool=*/false);
}

}  // namespace

absl::StatusOr<KTRegroupAsDict> KTRegroupAsDict::Create(std::vector<KeyList> groups, KeyList keys,
                                                        std::optional<at::ScalarType> dtype) {
  if (std::ssize(groups) != keys.size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", keys.size(), " names for ",
                                                   groups.size(), " groups; give one for each"));
  }
  if (keys.has_duplicates()) {
    return absl::InvalidArgumentError(
        absl::StrCat("two groups are both named '", *keys.FirstDuplicate(), "'"));
  }
  if (dtype && !IsNumeric(*dtype)) {
    return absl::InvalidArgumentError(
        absl::StrCat("embeddings cannot be cast to ", c10::toString(*dtype)));
  }
  return KTRegroupAsDict(std::move(groups), std::move(keys), dtype);
}

absl::StatusOr<NamedTensors> KTRegroupAsDict::Forward(absl::Span<const KeyedTensor> tensors) const {
  ABSL_ASSIGN_OR_RETURN(std::vector<at::Tensor> groups, KeyedTensor::Regroup(tensors, groups_));
  NamedTensors result;
  result.reserve(groups.size());
  for (int64_t g = 0; g < keys_.size(); ++g) {
    result.emplace_back(keys_[g], dtype_ ? groups[g].to(*dtype_) : std::move(groups[g]));
  }
  return result;
}

}  // namespace regraft
