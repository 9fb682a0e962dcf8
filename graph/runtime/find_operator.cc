#include "regraft/graph/runtime/find_operator.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace regraft {
namespace {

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

// In training mode, the normalising operators update their running statistics and do not say so.
bool UpdatesStatistics(const ir::Node& call, const c10::FunctionSchema& schema) {
  if (schema.name().ends_with("_functional") || schema.name().ends_with("_no_training") ||
      schema.name().ends_with("_no_update")) {
    return false;
  }
  for (size_t i = 0; i < call.arguments().size(); ++i) {
    const std::optional<size_t> position = ParameterOf(call, i, schema);
    const std::string name = position ? schema.arguments()[*position].name() : "";
    if (name == "training" || name == "use_input_stats")
      return call.argument(i) != ir::Argument(false);
  }
  return true;
}

bool IsStatistic(const c10::Argument& parameter) {
  return parameter.name() == "running_mean" || parameter.name() == "running_var";
}

}  // namespace

bool IsForbiddenOperator(std::string_view name) {
  const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(name, '.');
  const auto [space, base] = parts;
  if (space != "aten") return absl::c_linear_search(kForbiddenNamespaces, space);
  // These make tensors from raw indices, and check them against nothing.
  const bool is_raw = base.starts_with("_nested_view_from_") ||
                      (absl::StrContains(base, "sparse_") && absl::StrContains(base, "_tensor"));
  return is_raw || absl::c_linear_search(kForbiddenOfATen, base);
}

std::optional<c10::OperatorHandle> FindOperator(std::string_view name,
                                                const Extensions& extensions) {
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  if (parts.size() != 3 || IsForbiddenOperator(name)) return {};
  const auto mapped = extensions.operator_namespaces.find(parts[0]);
  const std::string qualified = absl::StrCat(
      mapped == extensions.operator_namespaces.end() ? parts[0] : mapped->second, "::", parts[1]);
  return c10::Dispatcher::singleton().findSchema(
      {qualified, parts[2] == "default" ? "" : parts[2]});
}

std::optional<size_t> ParameterOf(const ir::Node& node, size_t index,
                                  const c10::FunctionSchema& schema) {
  const std::string& name = node.arguments()[index].name;
  if (!name.empty()) return schema.argumentIndexWithName(name);
  return index < schema.arguments().size() ? std::optional(index) : std::nullopt;
}

bool WritesTo(const ir::Node& call, const c10::FunctionSchema& schema,
              const c10::Argument& parameter) {
  return (parameter.alias_info() && parameter.alias_info()->isWrite()) ||
         (IsStatistic(parameter) && UpdatesStatistics(call, schema));
}

}  // namespace regraft
