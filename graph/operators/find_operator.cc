#include "regraft/graph/operators/find_operator.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ops/effects.h"

namespace regraft {

std::optional<c10::OperatorHandle> FindOperator(std::string_view name,
                                                const Extensions& extensions) {
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  if (parts.size() != 3 || ops::IsForbidden(name)) return {};
  const auto mapped = extensions.operator_namespaces.find(parts[0]);
  const std::string qualified = absl::StrCat(
      mapped == extensions.operator_namespaces.end() ? parts[0] : mapped->second, "::", parts[1]);
  return c10::Dispatcher::singleton().findSchema(
      {qualified, parts[2] == "default" ? "" : parts[2]});
}

}  // namespace regraft
