#include "regraft/graph/runtime/find_operator.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace regraft {
namespace {

// A model file may not reach files, the terminal, the network or the process's own machinery.
constexpr std::string_view kForbiddenOperators[] = {"aten::from_file", "aten::_print",
                                                    "aten::save"};
constexpr std::string_view kForbiddenNamespaces[] = {
    "c10d",      "c10d_functional", "_c10d_functional", "_c10d_functional_autograd",
    "_dtensor",  "inductor",        "profiler",         "symm_mem",
    "debugprims"};

}  // namespace

std::optional<c10::OperatorHandle> FindOperator(std::string_view name,
                                                const Extensions& extensions) {
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  if (parts.size() != 3 || absl::c_linear_search(kForbiddenNamespaces, parts[0])) return {};
  const auto mapped = extensions.operator_namespaces.find(parts[0]);
  const std::string qualified = absl::StrCat(
      mapped == extensions.operator_namespaces.end() ? parts[0] : mapped->second, "::", parts[1]);
  if (absl::c_linear_search(kForbiddenOperators, qualified)) return {};
  return c10::Dispatcher::singleton().findSchema(
      {qualified, parts[2] == "default" ? "" : parts[2]});
}

std::optional<size_t> ParameterOf(const ir::Node& node, size_t index,
                                  const c10::FunctionSchema& schema) {
  const std::string& name = node.arguments()[index].name;
  if (!name.empty()) return schema.argumentIndexWithName(name);
  return index < schema.arguments().size() ? std::optional(index) : std::nullopt;
}

}  // namespace regraft
