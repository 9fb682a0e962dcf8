#include "regraft/graph/ops/effects.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ops/call.h"

namespace regraft::ops {
namespace {

constexpr std::string_view kUndeclaredViews[] = {"_unsafe_view",
                                                 "alpha_dropout",
                                                 "atleast_1d",
                                                 "atleast_2d",
                                                 "atleast_3d",
                                                 "broadcast_tensors",
                                                 "cartesian_prod",
                                                 "conj_physical",
                                                 "data",
                                                 "dequantize",
                                                 "diff",
                                                 "dropout",
                                                 "einsum",
                                                 "feature_alpha_dropout",
                                                 "feature_dropout",
                                                 "flatten_dense_tensors",
                                                 "lift",
                                                 "meshgrid",
                                                 "sum_to_size",
                                                 "to_dense",
                                                 "type_as",
                                                 "unsafe_chunk",
                                                 "unsafe_split",
                                                 "unsafe_split_with_sizes"};

constexpr std::string_view kForbiddenNamespaces[] = {
    "c10d",           "c10d_functional", "_c10d_functional", "_c10d_functional_autograd",
    "_dtensor",       "debugprims",      "inductor",         "profiler",
    "static_runtime", "symm_mem"};

constexpr std::string_view kForbiddenOfATen[] = {
    "from_file", "_print", "save", "_reshape_alias_copy",
    // Views through which the indices of a sparse or nested tensor could be changed.
    "_indices", "indices", "ccol_indices", "col_indices", "crow_indices", "row_indices",
    "_nested_tensor_size", "_nested_tensor_storage_offsets", "_nested_tensor_strides",
    // These take a nested tensor's offsets on trust.
    "_jagged_to_padded_dense_forward", "_padded_dense_to_jagged_forward"};

// The namespace and the name.
std::pair<std::string_view, std::string_view> Parts(std::string_view target) {
  return absl::StrSplit(target, '.');
}

}  // namespace

bool HidesViews(const ir::Node& call) {
  if (Call(call).Is(Op::kEinsum) && call.Operands().size() > 1) return false;  // It multiplies.
  return IsATen(call.target()) && absl::c_contains(kUndeclaredViews, Parts(call.target()).second);
}

bool MayUpdateStatistic(std::string_view target, std::string_view parameter) {
  if (parameter != "running_mean" && parameter != "running_var") return false;
  const std::string_view name = Parts(target).second;
  return !name.ends_with("_functional") && !name.ends_with("_no_training") &&
         !name.ends_with("_no_update");
}

bool IsTrainingSwitch(std::string_view parameter) {
  return parameter == "training" || parameter == "use_input_stats";
}

bool SeesStorage(const ir::Node& node) {
  const Op op = Call(node).op();
  return op == Op::kAsStrided || op == Op::kStorageOffset;
}

bool IsForbidden(std::string_view target) {
  const auto [space, name] = Parts(target);
  if (!IsATen(target)) return absl::c_contains(kForbiddenNamespaces, space);
  // These make tensors from raw indices, and check them against nothing.
  const bool is_raw = name.starts_with("_nested_view_from_") ||
                      (absl::StrContains(name, "sparse_") && absl::StrContains(name, "_tensor"));
  return is_raw || absl::c_contains(kForbiddenOfATen, name);
}

}  // namespace regraft::ops
