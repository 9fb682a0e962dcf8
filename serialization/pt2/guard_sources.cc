#include "regraft/serialization/pt2/guard_sources.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "regraft/graph/ir/scanner.h"
#include "regraft/serialization/sparse_specs.h"

namespace regraft::pt2 {
namespace {

using Steps = absl::Span<const std::string>;

// Python's names for a container's children, in order.
const std::vector<std::string>& ChildNames(const ir::TreeSpec& spec) {
  static const auto& kFields = *new std::vector<std::string>{
      "_values",         "_weights", "_lengths", "_offsets", "_stride_per_key_per_rank",
      "_inverse_indices"};
  return spec.type == ir::TreeSpec::kDict || spec.type == ir::TreeSpec::kList ? spec.keys : kFields;
}

// Follows `steps` from `spec` to a leaf, and leaves the rest of them.
std::optional<size_t> FindLeaf(const ir::TreeSpec& spec, Steps& steps) {
  if (spec.is_leaf()) return 0;
  if (steps.empty()) return std::nullopt;
  const std::vector<std::string>& names = ChildNames(spec);
  size_t index = std::ranges::find(names, steps[0]) - names.begin();
  const bool found = index < names.size() || absl::SimpleAtoi(steps[0], &index);
  if (!found || index >= spec.children.size()) return std::nullopt;
  // Inverse indices are a pair in Python, of keys and the tensor.
  steps.remove_prefix(steps[0] == "_inverse_indices" && steps.size() > 1 ? 2 : 1);
  std::optional<size_t> leaf = FindLeaf(spec.children[index], steps);
  for (size_t i = 0; leaf && i < index; ++i) *leaf += spec.children[i].CountLeaves();
  return leaf;
}

// Every place of `spec` in one list, Nones included.
void AppendPlaces(const ir::TreeSpec& spec, ir::TreeSpec& list) {
  if (spec.is_leaf() || spec.is_none()) list.children.push_back(spec);
  for (const ir::TreeSpec& child : spec.children) AppendPlaces(child, list);
}

// The leaf that `steps` name from the locals of `forward`.
std::optional<size_t> FindInput(const ir::TreeSpec& inputs, Steps& steps) {
  if (steps.size() < 2 || std::ranges::count(inputs.keys, steps[0])) return FindLeaf(inputs, steps);
  const std::string bundle = steps[0];
  steps.remove_prefix(1);
  if (bundle == "flat_args") {
    ir::TreeSpec flat{.type = std::string(ir::TreeSpec::kList)};
    AppendPlaces(inputs, flat);
    return FindLeaf(flat, steps);
  }
  // The export calls `*args` args_0, args_1 and so on, and the items of `**kwargs` by their keys.
  ir::TreeSpec renamed = inputs;
  std::ranges::replace(renamed.keys, absl::StrCat(bundle, "_", steps[0]), steps[0]);
  return std::ranges::count(renamed.keys, steps[0]) ? FindLeaf(renamed, steps) : std::nullopt;
}

// Reads subscripts and attributes: `['a'].b.size()[0]` gives a, b, size, 0.
std::vector<std::string> ReadSteps(ir::Scanner& scanner) {
  std::vector<std::string> steps;
  while (true) {
    if (scanner.Consume("[")) {
      const bool quoted = scanner.Peek() == '\'' || scanner.Peek() == '"';
      steps.push_back(quoted ? scanner.Quoted().value_or("") : std::string(scanner.Number()));
      scanner.Consume("]");
    } else if (scanner.Peek() == '.') {
      for (const auto name : absl::StrSplit(scanner.Word(), '.', absl::SkipEmpty())) {
        steps.emplace_back(name);
      }
      scanner.Consume("()");
    } else {
      return steps;
    }
  }
}

ir::SizeExpr Resolve(Steps steps, const ir::TreeSpec& inputs, absl::Span<const ir::Type> types) {
  const std::optional<size_t> leaf = FindInput(inputs, steps);
  if (!leaf) return {};
  const ir::Type& type = types[*leaf];
  size_t dimension = 0;
  const bool is_size = type.is_tensor() ? steps.size() == 2 && steps[0] == "size" &&
                                              absl::SimpleAtoi(steps[1], &dimension)
                                        : steps.empty();
  return is_size && dimension < type.sizes.size() ? type.sizes[dimension] : ir::SizeExpr();
}

}  // namespace

std::string ResolveGuardSources(std::string_view guard, const ir::TreeSpec& inputs,
                                absl::Span<const ir::Type> types) {
  std::string resolved;
  for (size_t at = guard.find("L["); at != std::string_view::npos; at = guard.find("L[")) {
    ir::Scanner scanner(guard.substr(at + 1));
    const ir::SizeExpr size = Resolve(ReadSteps(scanner), inputs, types);
    absl::StrAppend(&resolved, guard.substr(0, at), "(", size.ToString(), ") ");
    guard = scanner.rest();
  }
  return absl::StrCat(resolved, guard);
}

}  // namespace regraft::pt2
