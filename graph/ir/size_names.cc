#include "regraft/graph/ir/size_names.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace regraft::ir {
namespace {

using Op = SizeExpr::Op;

// In the order of `Op`.
constexpr std::string_view kJoints[] = {
    " plus ",     " times ",          " divided by ",      " modulo ",        " and ",  " and ",
    " to equal ", " to differ from ", " to be less than ", " to be at most ", ", and ", ", or "};

std::string Plus(const std::string& words, int64_t offset) {
  if (offset == 0) return words;
  const std::string number = absl::StrCat(offset);
  return offset > 0 ? words + " plus " + number : words + " minus " + number.substr(1);
}

}  // namespace

SizeNames::SizeNames(const Graph& graph, const TreeSpec& inputs, const ContainerSizes& containers) {
  std::vector<Type> types;
  for (const Value* input : graph.Inputs()) types.push_back(input->type());
  types.resize(std::max(types.size(), inputs.CountLeaves()));
  absl::Span<const Type> rest = types;
  Add(inputs, "", rest, containers);
  inputs_.resize(types.size(), "an input");
}

void SizeNames::Add(const TreeSpec& spec, const std::string& path, absl::Span<const Type>& types,
                    const ContainerSizes& containers) {
  if (spec.type == TreeSpec::kList || spec.type == TreeSpec::kDict) {
    for (size_t i = 0; i < spec.children.size(); ++i) {
      Add(spec.children[i],
          i < spec.keys.size() ? absl::StrCat(path, path.empty() ? "" : ".", spec.keys[i])
                               : absl::StrCat(path, "[", i, "]"),
          types, containers);
    }
    return;
  }
  const std::string input = absl::StrCat("'", path, "'");
  const absl::Span<const Type> leaves = types.first(spec.CountLeaves());
  types.remove_prefix(leaves.size());
  if (!spec.is_leaf() && containers) {
    for (const auto& [size, words] : containers(spec, leaves)) Add(size, words + " " + input);
  }
  for (const Type& leaf : leaves) {
    inputs_.push_back(input);
    for (size_t i = 0; i < leaf.sizes.size(); ++i) {
      Add(leaf.sizes[i], leaf.is_tensor() ? absl::StrCat("dimension ", i, " of ", input) : input);
    }
  }
}

void SizeNames::Add(const SizeExpr& size, std::string name) {
  if (!size.known() || size.constant()) return;
  if (const auto& linear = size.linear(); linear && linear->offset != INT64_MIN) {
    const std::string shifted = Plus(name, -linear->offset);
    inverses_.try_emplace(linear->symbol,
                          linear->scale == 1
                              ? absl::StrCat("(", shifted, ")")
                              : absl::StrCat("((", shifted, ") divided by ", linear->scale, ")"));
  }
  names_.try_emplace(size.ToString(), std::move(name));
}

std::optional<std::string> SizeNames::Name(const SizeExpr& size) const {
  bool follows = size.known();
  size.ForEachSymbol([&](const std::string& symbol) { follows &= inverses_.contains(symbol); });
  return follows ? std::optional(Words(size)) : std::nullopt;
}

std::string SizeNames::Words(const SizeExpr& size, bool is_operand) const {
  if (const std::optional<int64_t> constant = size.constant()) return absl::StrCat(*constant);
  if (const auto named = names_.find(size.ToString()); named != names_.end()) return named->second;
  std::string words;
  if (const auto& linear = size.linear()) {
    const auto named = names_.find(linear->symbol);
    const auto inverse = inverses_.find(linear->symbol);
    words = named != names_.end()        ? named->second
            : inverse != inverses_.end() ? inverse->second
                                         : "some size";
    if (linear->scale == 1 && linear->offset == 0) return words;
    if (linear->scale != 1) words = absl::StrCat(linear->scale, " times ", words);
    words = Plus(words, linear->offset);
  } else if (const std::optional<Op> op = size.op()) {
    words = absl::StrCat(
        op == Op::kMin   ? "the least of "
        : op == Op::kMax ? "the greatest of "
                         : "",
        absl::StrJoin(size.operands(), kJoints[static_cast<int>(*op)],
                      [&](std::string* out, const SizeExpr& part) { *out += Words(part, true); }));
  } else {
    return "some size";
  }
  return is_operand ? absl::StrCat("(", words, ")") : words;
}

std::string SizeNames::Need(const SizeExpr& condition) const {
  const Op op = condition.op().value_or(Op::kAdd);
  const absl::Span<const SizeExpr> sides = condition.operands();
  const std::string_view joint = kJoints[static_cast<int>(op)];
  if (op < Op::kEq) return absl::StrCat(Words(condition), " to differ from 0");
  if (op == Op::kAnd || op == Op::kOr) {
    return absl::StrJoin(sides, joint,
                         [&](std::string* out, const SizeExpr& part) { *out += Need(part); });
  }
  if (sides.size() == 2 && sides[0].constant()) {
    const std::string_view mirrored = op == Op::kLt   ? " to be more than "
                                      : op == Op::kLe ? " to be at least "
                                                      : joint;
    return absl::StrCat(Words(sides[1]), mirrored, Words(sides[0]));
  }
  return absl::StrJoin(sides, joint,
                       [&](std::string* out, const SizeExpr& side) { *out += Words(side); });
}

}  // namespace regraft::ir
