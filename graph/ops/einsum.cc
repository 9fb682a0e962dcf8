#include "regraft/graph/ops/einsum.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace regraft::ops {
namespace {

// False unless the term has a label for each axis of `tensor`.
bool ReadTerm(std::string_view term, const ir::Value& tensor, std::vector<int64_t>& labels) {
  const std::pair<std::string_view, std::string_view> ends = absl::StrSplit(term, "...");
  labels.assign(ends.first.begin(), ends.first.end());
  for (int64_t left = Rank(tensor) - std::ssize(ends.first) - std::ssize(ends.second); left > 0;
       --left) {
    labels.push_back(-left);
  }
  labels.insert(labels.end(), ends.second.begin(), ends.second.end());
  return std::ssize(labels) == Rank(tensor);
}

}  // namespace

std::optional<EinsumLabels> ReadEinsum(const Call& einsum) {
  const auto* equation = einsum["equation"].As<std::string>();
  if (!equation || einsum.node().outputs().empty()) return std::nullopt;
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(*equation, {{" ", ""}}), "->");
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  const std::vector<ir::Value*> operands = einsum.node().Operands();
  EinsumLabels labels;
  bool fits = sides.size() == 2 && terms.size() == operands.size() &&
              ReadTerm(sides[1], *einsum.node().output(), labels.result);
  for (size_t i = 0; fits && i < terms.size(); ++i)
    fits = ReadTerm(terms[i], *operands[i], labels.operands.emplace_back());
  return fits ? std::optional(labels) : std::nullopt;
}

}  // namespace regraft::ops
